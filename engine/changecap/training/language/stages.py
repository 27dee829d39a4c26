"""Stages that teach either captioner from the cached features of a frozen backbone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from changecap.inference.vocabulary import END, PAD, START, UNKNOWN, Vocabulary
from changecap.nets.lbtcap import LBTCap
from changecap.nets.scene_captioner import TokenCaptioner
from changecap.training.core.loop import Stage, planned_stage
from changecap.training.core.recipe import StagePlan
from changecap.training.language.sentence_pool import Rarity, SentencePool
from changecap.training.language.tokens import caption_tokens, word_loss

Captioner = LBTCap | TokenCaptioner
_SAMPLES_PER_IMAGE = 5


@dataclass(frozen=True)
class Example:
    """One image as the backbone saw it. Features have a batch axis of one."""

    features: Sequence[Tensor]
    sentences: Sequence[str]
    rarity: Rarity | None = None
    subject_cells: Tensor | None = None  # where the decoder should look for a subject word
    word_cells: Sequence[Tensor] = ()  # or, for each sentence, each word's shares of attention


Draw = Callable[[Generator], Example]


def memory_of(net: Captioner, batch: Sequence[Example]) -> list[Tensor]:
    device = next(net.parameters()).device
    parts = zip(*(example.features for example in batch), strict=True)
    return net.encode([torch.cat([one.float() for one in part]).to(device) for part in parts])


@torch.no_grad()
def sample_words(
    net: Captioner, memory: Sequence[Tensor], count: int, temperature: float
) -> Tensor:
    """(images, count, words) ids drawn from the decoder, from START to END and then padding."""
    images, device = memory[0].shape[0], memory[0].device
    tokens = [torch.full((images, count), START, device=device)]
    kinds, heads, size = net.decoder.cache_shape
    cache = torch.zeros(images * count, kinds, heads, 0, size, device=device, dtype=memory[0].dtype)
    ended = torch.zeros(images, count, dtype=torch.bool, device=device)
    for position in range(net.config.max_tokens):
        place = torch.tensor([position], device=device)
        logits, cache, _ = net.decoder.step(tokens[-1], place, cache, memory)
        logits[..., [PAD, START, UNKNOWN]] = -torch.inf
        probabilities = (logits.float() / temperature).softmax(-1).flatten(0, 1)
        drawn = torch.multinomial(probabilities, 1).view(images, count).masked_fill(ended, PAD)
        tokens.append(drawn)
        ended |= drawn == END
        if ended.all():
            break
    return torch.stack(tokens, -1)


def _spread_loss(attention: Tensor, batch: Sequence[Example]) -> Tensor:
    """A divergence, since a reward for looking anywhere on the change draws it to one speck."""
    wanted = torch.zeros(attention.shape)
    for row, example in enumerate(batch):
        for column, cells in enumerate(example.word_cells[: wanted.shape[1]]):
            wanted[row, column, : len(cells)] = cells[: wanted.shape[2]]
    wanted = wanted.to(attention.device)
    return F.kl_div((attention + 1e-6).log(), wanted, reduction="sum") / wanted.sum().clamp(min=1)


def _supervised(
    net: Captioner,
    batch: Sequence[Example],
    memory: Sequence[Tensor],
    vocabulary: Vocabulary,
    subject_words: Sequence[int],
    rng: Generator,
) -> dict[str, Tensor]:
    sentences = [example.sentences for example in batch]
    each = min(5, max(1, *map(len, sentences)))
    tokens = caption_tokens(sentences, vocabulary, net.config.max_tokens, rng, each)
    tokens = tokens.to(memory[0].device)
    logits, attention = net.decoder(tokens[..., :-1], memory)
    losses = {"words": word_loss(logits, tokens, smoothing=0.05)}
    if any(example.word_cells for example in batch):
        losses["gaze"] = 0.4 * _spread_loss(attention.float(), batch)
    rows = [row for row, example in enumerate(batch) if example.subject_cells is not None]
    if rows and subject_words:
        cells = torch.stack([s.subject_cells for s in batch if s.subject_cells is not None])
        on_subject = (attention[rows].float() * cells.to(tokens.device)[:, None, None]).sum(-1)
        named = torch.isin(tokens[rows][..., 1:], tokens.new_tensor(subject_words))
        losses["gaze"] = (
            -0.15 * ((on_subject + 1e-4).log() * named).sum() / named.sum().clamp(min=1)
        )
    return losses


def word_stage(
    net: Captioner,
    draw: Draw,
    vocabulary: Vocabulary,
    plan: StagePlan,
    subject_words: Sequence[int] = (),
) -> Stage:
    """Cross-entropy on the sentences that `draw` gives."""

    def losses(rng: Generator) -> dict[str, Tensor]:
        examples = [draw(rng) for _ in range(plan.batch)]
        return _supervised(net, examples, memory_of(net, examples), vocabulary, subject_words, rng)

    return planned_stage(plan, [(net.captioner(), plan.rate)], losses, weight_decay=0.1)


def self_critical_stage(
    net: Captioner,
    draw: Draw,
    vocabulary: Vocabulary,
    plan: StagePlan,
    word_weight: float,
    subject_words: Sequence[int] = (),
) -> Stage:
    """Self-critical training. Some cross-entropy stays in, to keep the sentences grammatical."""

    def losses(rng: Generator) -> dict[str, Tensor]:
        net.eval()  # dropout would make the sampled sentences another policy's
        examples = [draw(rng) for _ in range(plan.batch)]
        memory = memory_of(net, examples)
        tokens = sample_words(net, memory, _SAMPLES_PER_IMAGE, 1.0)
        rewards = torch.zeros(tokens.shape[:2])
        for row, (image, sampled) in enumerate(zip(examples, tokens.tolist(), strict=True)):
            if image.rarity and image.sentences:
                candidates = [vocabulary.decode(ids) for ids in sampled]
                # The full stop counts as a word, or sampled sentences learn to end in "of the".
                pool = SentencePool([f"{text} ." for text in candidates], image.rarity)
                rewards[row] = pool([[f"{text} ." for text in image.sentences]])[0]
        advantage = (rewards - rewards.mean(1, keepdim=True)).to(tokens.device)
        logits, _ = net.decoder(tokens[..., :-1], memory)
        chosen = logits.float().log_softmax(-1).gather(-1, tokens[..., 1:, None])[..., 0]
        policy = -((chosen * (tokens[..., 1:] != PAD)).sum(-1) * advantage).mean()
        supervised = _supervised(net, examples, memory, vocabulary, subject_words, rng)
        return {"policy": policy} | {name: word_weight * loss for name, loss in supervised.items()}

    return planned_stage(plan, [(net.captioner(), plan.rate)], losses, weight_decay=0.0)
