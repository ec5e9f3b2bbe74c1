"""From a blurred dust map to a sharp one."""
