"""Whole jobs, on objects in memory."""
