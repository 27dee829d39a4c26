"""ConvNeXt with a parameter reduction factor and a stem that also takes edges."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import ConvNextConfig, ConvNextModel

from changecap.nets.resnet import ImageNetScaling, timm_weights

SHRINKINGS = ("interpolation", "skipping", "importance")
_STEM = "embeddings.patch_embeddings.weight"
_TIMM_TO_TRANSFORMERS = (
    (r"^stem\.0\.", "embeddings.patch_embeddings."),
    (r"^stem\.1\.", "embeddings.layernorm."),
    (r"^head\.norm\.", "layernorm."),
    (r"^stages\.", "encoder.stages."),
    (r"\.downsample\.", ".downsampling_layer."),
    (r"\.blocks\.", ".layers."),
    (r"\.conv_dw\.", ".dwconv."),
    (r"\.norm\.", ".layernorm."),
    (r"\.mlp\.fc", ".pwconv"),
    (r"\.gamma$", ".layer_scale_parameter"),
)


def resized(weight: Tensor, shape: Sequence[int]) -> Tensor:
    """Linear interpolation along every axis that differs."""
    for axis, size in enumerate(shape):
        if weight.shape[axis] != size:
            moved = weight.movedim(axis, -1)
            rows = F.interpolate(moved.reshape(1, -1, moved.shape[-1]), size, mode="linear")
            weight = rows.reshape(*moved.shape[:-1], size).movedim(-1, axis)
    return weight


def _kept(importance: Tensor, count: int, shrinking: str) -> Tensor:
    if shrinking == "skipping":
        return torch.arange(count) * (len(importance) // count)
    return importance.topk(count).indices.sort().values


def _channels_kept(
    published: Mapping[str, Tensor], config: ConvNextConfig, shrinking: str
) -> dict[str, dict[int, Tensor]]:
    """For the stem and each block, by the published length of an axis, which of it to keep.

    A stage's blocks all add to the same channels, so they keep the same ones. A channel matters
    as much as the blocks read it, and a hidden unit as much as it reads and writes.
    """
    kept: dict[str, dict[int, Tensor]] = {}
    streams: dict[int, Tensor] = {}
    for stage, (width, depth) in enumerate(zip(config.hidden_sizes, config.depths, strict=True)):
        blocks = [f"encoder.stages.{stage}.layers.{block}." for block in range(depth)]
        reads = [
            published[f"{block}pwconv1.weight"] * published[f"{block}layernorm.weight"]
            for block in blocks
        ]
        channels = _kept(torch.cat(reads).norm(dim=0), width, shrinking)
        streams = streams | {reads[0].shape[1]: channels}
        kept[f"encoder.stages.{stage}.down" if stage else "embeddings."] = streams
        for block, read in zip(blocks, reads, strict=True):
            scale = published[f"{block}layer_scale_parameter"][:, None]
            written = scale * published[f"{block}pwconv2.weight"]
            importance = read[:, channels].norm(dim=1) * written[channels].norm(dim=0)
            kept[block] = streams | {len(read): _kept(importance, 4 * width, shrinking)}
    return kept | {"layernorm.": streams}


def _picked(weight: Tensor, kept: Mapping[int, Tensor]) -> Tensor:
    for axis, length in enumerate(weight.shape[:2]):
        if length in kept:
            weight = weight.index_select(axis, kept[length])
    return weight


class ReducedConvNext(nn.Module):
    """From 8-bit pixels to (batch, tokens, channels)."""

    def __init__(
        self,
        widths: Sequence[int],
        depths: Sequence[int],
        reduction: int,
        edges: bool,
        activation: str,
    ) -> None:
        super().__init__()
        self.channels = widths[-1] // reduction
        self.scaling = ImageNetScaling(2 if edges else 1)
        self.convnext = ConvNextModel(
            ConvNextConfig(
                num_channels=6 if edges else 3,
                num_stages=len(widths),
                hidden_sizes=[width // reduction for width in widths],
                depths=list(depths),
                hidden_act=activation,
                # The usual 1e-6 suits hundreds of epochs; a short run would never open the blocks.
                layer_scale_init_value=0.5,
            )
        )

    def late_layers(self) -> nn.Module:
        """All but the stem and stage 1."""
        return nn.ModuleList([*self.convnext.encoder.stages[1:], self.convnext.layernorm])

    def load_resized(
        self, published: Mapping[str, Tensor], shrinking: str = "interpolation"
    ) -> None:
        """Takes the weights of a full-width RGB ConvNeXt. The edge channels start at zero."""
        state, config = self.convnext.state_dict(), self.convnext.config
        picking = shrinking != "interpolation"
        kept = _channels_kept(published, config, shrinking) if picking else {}
        stops_early = any(f"stages.{config.num_stages}." in name for name in published)
        state[_STEM].zero_()
        for name, own in state.items():
            if name.startswith("layernorm.") and stops_early:
                continue  # the published one follows another stage
            axes = next((axes for prefix, axes in kept.items() if name.startswith(prefix)), {})
            target = own[:, :3] if name == _STEM else own
            target.copy_(resized(_picked(published[name], axes), target.shape))

    def load_published(self, name: str, shrinking: str = "interpolation") -> None:
        """`name` is a model on Hugging Face: one of timm's, or one for transformers."""
        if name.startswith("timm/"):
            published = timm_weights(name, _TIMM_TO_TRANSFORMERS)
        else:
            published = ConvNextModel.from_pretrained(name).state_dict()  # nosec B615
        self.load_resized(published, shrinking)

    def forward(self, pixels: Tensor) -> Tensor:
        stem = self.convnext.embeddings(self.scaling(pixels))
        features = self.convnext.encoder(stem).last_hidden_state
        return self.convnext.layernorm(features.flatten(2).transpose(1, 2))
