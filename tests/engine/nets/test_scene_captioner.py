from dataclasses import replace

import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn import functional as F
from transformers import GPT2LMHeadModel

from changecap.inference.edges import with_edges
from changecap.nets.convnext import ReducedConvNext
from changecap.nets.gpt_decoder import GptDecoder
from changecap.nets.scene_captioner import PRESETS, SceneCaptioner


def size(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_the_paper_decoder_is_distilgpt2_with_cross_attention():
    config, words = PRESETS["paper"], ["<pad>", "<start>", "<end>", "<unk>", "airport", "river"]
    decoder = GptDecoder(
        6, config.width, config.decoder_heads, config.decoder_layers, config.hidden, 36, 0
    )
    assert size(decoder) == pytest.approx(57e6, rel=0.01)
    try:
        decoder.load_published(config.gpt_weights, words)
    except OSError:
        pytest.skip("DistilGPT2 cannot be downloaded here")
    published = GPT2LMHeadModel.from_pretrained(config.gpt_weights).transformer
    own, embedded = decoder.gpt.transformer.eval(), torch.randn(1, 4, 768)
    torch.testing.assert_close(own(inputs_embeds=embedded)[0], published(inputs_embeds=embedded)[0])


def test_the_decoder_equals_transformers_own_forward_pass():
    decoder = GptDecoder(20, 16, 2, 2, 32, 8, 0).eval()
    tokens, image = torch.randint(20, (2, 6)), torch.randn(2, 9, 16)
    expected = decoder.gpt(tokens, encoder_hidden_states=image).logits
    torch.testing.assert_close(decoder(tokens[:, None], decoder.memory(image))[0][:, 0], expected)


@torch.no_grad()
def test_each_reduction_gives_a_smaller_network_that_takes_resized_weights():
    config, sizes = replace(PRESETS["paper"], stage_depths=(1, 1, 1, 1)), []
    full = ReducedConvNext(config.stage_widths, config.stage_depths, 1, False, "gelu")
    pixels = torch.randint(256, (1, 224, 224, 6), dtype=torch.uint8)
    for factor in range(1, 6):
        net = ReducedConvNext(config.stage_widths, config.stage_depths, factor, True, "gelu")
        net.load_resized(full.convnext.state_dict())
        tokens = net(pixels)
        assert tokens.shape == (1, 49, 768 // factor) and tokens.isfinite().all()
        if factor == 1:  # the edge channels start silent
            torch.testing.assert_close(tokens, full(pixels[..., :3]), atol=1e-4, rtol=1e-3)
        sizes.append(size(net))
    assert sizes == sorted(set(sizes), reverse=True)


@torch.no_grad()
@pytest.mark.parametrize(("shrinking", "idle"), [("skipping", 1), ("importance", 0)])
def test_picking_drops_idle_channels_and_keeps_the_rest_connected(shrinking, idle):
    full, half = (ReducedConvNext((10, 20), (2, 1), factor, False, "gelu") for factor in (1, 2))
    published, own = full.convnext.state_dict(), half.convnext.state_dict()
    for name, weight in published.items():
        weight.uniform_(1, 2)
        if name.endswith("pwconv1.weight"):
            weight[idle::2] = weight[:, idle::2] = 0
    half.load_resized(published, shrinking)
    for name, weight in own.items():
        wanted = published[name][1 - idle :: 2]
        if weight.ndim > 1 and wanted.shape[1] != weight.shape[1]:
            wanted = wanted[:, 1 - idle :: 2]
        assert torch.equal(weight, wanted), name


def published_convnext(weights, image):
    """ConvNeXt as its paper gives it, on timm's own names. Returns the last stage's tokens."""

    def layer(name):
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def norm(x, name):
        return F.layer_norm(x, x.shape[-1:], *layer(name), 1e-6)

    def conv(x, name, **options):
        return F.conv2d(x.movedim(-1, 1), *layer(name), **options).movedim(1, -1)

    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    x = norm(conv((image / 255 - mean) / deviation, "stem.0", stride=4), "stem.1")
    for stage, depth in enumerate((3, 3, 9, 3)):
        if stage:
            x = norm(x, f"stages.{stage}.downsample.0")
            x = conv(x, f"stages.{stage}.downsample.1", stride=2)
        for name in (f"stages.{stage}.blocks.{block}" for block in range(depth)):
            y = norm(conv(x, f"{name}.conv_dw", padding=3, groups=x.shape[-1]), f"{name}.norm")
            y = F.linear(F.gelu(F.linear(y, *layer(f"{name}.mlp.fc1"))), *layer(f"{name}.mlp.fc2"))
            x = x + weights[f"{name}.gamma"] * y
    return norm(x, "head.norm").flatten(1, 2)


@torch.no_grad()
def test_unreduced_with_silent_edges_it_is_the_published_convnext(images):
    config = PRESETS["paper"]
    try:
        weights = load_file(hf_hub_download(config.convnext_weights, "model.safetensors"))
    except OSError:
        pytest.skip("ConvNeXt-Tiny cannot be downloaded here")
    net = ReducedConvNext(config.stage_widths, config.stage_depths, 1, True, config.activation)
    net.load_published(config.convnext_weights)
    pixels = torch.from_numpy(with_edges(images[1][:256, :256], config.side, config.edges))[None]
    expected = published_convnext(weights, pixels[..., :3])
    torch.testing.assert_close(net.eval()(pixels), expected, atol=1e-3, rtol=1e-3)


def test_compact_is_small():
    assert size(SceneCaptioner(PRESETS["compact"], 1300)) < 5e6


def test_the_compact_stem_takes_edges():
    backbone = SceneCaptioner(PRESETS["compact"], 20).backbone.eval()
    pixels = torch.zeros(2, 112, 112, 6, dtype=torch.uint8)
    pixels[1, 40:60, :, 3:] = 255
    plain, edged = backbone(pixels)
    assert plain.shape == (49, 256) and not torch.allclose(plain, edged, atol=0.01)
