from dataclasses import replace

import pytest
import torch

from changecap.nets.bilateral import BilateralAttention
from changecap.nets.gated_decoder import GatedDecoder
from changecap.nets.gpt_decoder import GptDecoder
from changecap.nets.lbtcap import PRESETS, LBTCap


def millions(module):
    return sum(parameter.numel() for parameter in module.parameters()) / 1e6


def test_the_paper_preset_has_the_papers_size():
    with torch.device("meta"):
        net = LBTCap(PRESETS["paper"], 500)
    assert millions(net.backbone) == pytest.approx(27.54, abs=0.005)
    assert millions(net.encoder) == pytest.approx(2.78, abs=0.15)


@pytest.mark.parametrize("differential", [False, True])
@pytest.mark.parametrize("kv_heads", [1, 2, 4])
def test_attention_equals_the_equations_written_out(kv_heads, differential):
    torch.manual_seed(0)
    attention = BilateralAttention(32, 4, kv_heads, differential)
    torch.nn.init.normal_(attention.head_gain)
    before, after = torch.randn(2, 5, 32)
    q1, k1, q2, k2 = attention.lambda_vectors
    balance = torch.exp(q1 @ k1) - torch.exp(q2 @ k2) + 0.2
    heads = []
    for head in range(4):
        group = head * kv_heads // 4
        to_query = attention.query.weight[8 * head : 8 * head + 8].T
        to_key = attention.key.weight[8 * group : 8 * group + 8].T
        value = torch.cat([before, after], 1) @ attention.value.weight[8 * group : 8 * group + 8].T
        one, two = (((x @ to_query) @ (x @ to_key).T / 8**0.5).softmax(1) for x in (before, after))
        mixed = (
            one - balance * two if differential else (1 - balance) * one + balance * two
        ) @ value
        normed = mixed / (mixed.square().mean(1, keepdim=True) + 1e-5).sqrt() * attention.head_gain
        heads.append(0.8 * normed)
    expected = torch.cat(heads, 1) @ attention.output.weight.T
    torch.testing.assert_close(attention(before[None], after[None])[0], expected)


@pytest.mark.parametrize("kind", ["gated", "gpt"])
def test_cached_decoding_equals_uncached(kind):
    torch.manual_seed(0)
    if kind == "gated":
        decoder = GatedDecoder(20, [4, 2], 16, 2, 32, 8, 0).eval()
        memory = decoder.memory([torch.randn(2, 16, 16), torch.randn(2, 4, 16)])
    else:
        decoder = GptDecoder(20, 16, 2, 2, 32, 8, 0).eval()
        memory = decoder.memory(torch.randn(2, 9, 16))
    tokens = torch.randint(20, (2, 3, 6))
    whole, maps = decoder(tokens, memory)
    cache = torch.zeros(6, *decoder.cache_shape[:2], 0, 8)
    for position in range(6):
        logits, cache, attention = decoder.step(
            tokens[..., position], torch.tensor([position]), cache, memory
        )
        torch.testing.assert_close(logits, whole[:, :, position])
        torch.testing.assert_close(attention, maps[:, :, position])


@torch.no_grad()
def test_the_head_treats_both_orders_alike():
    net = LBTCap(PRESETS["compact"], 20).eval()
    before, after = torch.randint(256, (2, 1, 256, 256, 3), dtype=torch.uint8)
    (features, forward), (swapped, backward) = net.detect(before, after), net.detect(after, before)
    torch.testing.assert_close(
        [forward.score, forward.change, -forward.direction],
        [backward.score, backward.change, backward.direction],
    )
    torch.testing.assert_close(net.swapped(features), swapped)


@torch.no_grad()
def test_the_fourth_stage_is_a_third_scale():
    net = LBTCap(replace(PRESETS["compact"], last_stage=4), 20).eval()
    features, _ = net.detect(*torch.zeros(2, 1, 256, 256, 3, dtype=torch.uint8))
    assert [values.shape[2] for values in net.encode(features)[1::2]] == [256, 64, 16]
