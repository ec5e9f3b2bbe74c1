import torch

from polarsky.dust.model import load_dust_model


def test_every_tensor_follows_the_network_to_its_device():
    """The meta device holds no numbers, but it refuses a tensor that was left on the CPU."""
    generator = load_dust_model(None).generator("meta")
    parts = generator(torch.zeros(1, 48, 40, device="meta"), torch.zeros(1, 2, 48, 40, device="meta"), octave=4)
    assert [(part.device.type, part.shape) for part in parts] == [("meta", (1, 48, 40))] * 2
