"""ConvNeXt with a parameter reduction factor and a stem that also takes edges."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import ConvNextConfig, ConvNextModel

from changecap.nets.resnet import ImageNetScaling, timm_weights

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

    def load_resized(self, published: Mapping[str, Tensor]) -> None:
        """Takes the weights of a full-width RGB ConvNeXt. The edge channels start at zero."""
        state = {}
        for name, own in self.convnext.state_dict().items():
            if name == _STEM:
                state[name] = torch.zeros_like(own)
                state[name][:, :3] = resized(published[name], own[:, :3].shape)
            else:
                state[name] = resized(published[name], own.shape)
        self.convnext.load_state_dict(state)

    def load_published(self, name: str) -> None:
        """`name` is a model on Hugging Face: one of timm's, or one for transformers."""
        if name.startswith("timm/"):
            self.load_resized(timm_weights(name, _TIMM_TO_TRANSFORMERS))
        else:
            self.load_resized(ConvNextModel.from_pretrained(name).state_dict())  # nosec B615

    def forward(self, pixels: Tensor) -> Tensor:
        stem = self.convnext.embeddings(self.scaling(pixels))
        features = self.convnext.encoder(stem).last_hidden_state
        return self.convnext.layernorm(features.flatten(2).transpose(1, 2))
