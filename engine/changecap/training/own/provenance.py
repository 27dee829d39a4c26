"""Where a dataset's contents came from, and so whose terms bind a model that learns from it.

`dataset` records its sources with a hash of every picture, cover map and sentence that it wrote.
Training believes a record only if it covers everything that will be read. All else is taken to be
for research only.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from changecap.errors import DatasetError
from changecap.inference.model_folder import Manifest, ModelFolder
from changecap.results.reading import Result
from changecap.training.core.recipe import Recipe, TrainingRequest
from changecap.training.data.cover_maps import OWN_MAPS, UNREVIEWED_MAPS
from changecap.training.data.pairs import is_change_dataset, read_extra_sentences, read_pairs
from changecap.training.exporting.model_card import BACKBONE_LICENCE

PROVENANCE = "provenance.json"
_UNRECORDED_TERMS = (
    "Bound by the terms of its training data. Weights trained on LEVIR or RSICD imagery are for "
    "academic and research use only."
)
_RESEARCH_TERMS = "Some of that data is for academic and research use only, and so is this model."


@dataclass(frozen=True)
class Record:
    sources: list[str]  # the user's files, by name
    terms: str = ""  # as the user stated them
    research_only: bool = False  # likewise
    borrowed_from: list[str] = field(default_factory=list)  # research-only models
    contents: list[str] = field(default_factory=list)  # hashes

    def write(self, folder: Path) -> None:
        sealed = replace(self, contents=sorted({digest for _, digest in _contents(folder)}))
        content = {"format_version": 1, **asdict(sealed)}
        (folder / PROVENANCE).write_text(json.dumps(content, indent=1, ensure_ascii=False), "utf-8")


def _contents(folder: Path) -> Iterator[tuple[str, str]]:
    """A name and a hash for each thing that training reads."""
    pairs = [pair for split in ("train", "unlabelled", "val") for pair in read_pairs(folder, split)]
    # Masks are left out, so that they can be corrected.
    pictures = dict.fromkeys(path for pair in pairs for path in (pair.before, pair.after))
    for path in (*pictures, folder / OWN_MAPS, folder / UNREVIEWED_MAPS):
        if path.exists():  # reading a picture will say that it is missing
            yield path.name, hashlib.sha256(path.read_bytes()).hexdigest()[:20]
    sentences = [text for pair in pairs for text in pair.sentences] + read_extra_sentences(folder)
    for sentence in dict.fromkeys(sentences):
        yield f'the sentence "{sentence}"', hashlib.sha256(sentence.encode()).hexdigest()[:20]


def read_record(folder: Path) -> Record:
    """Raises DatasetError unless the folder holds only what its record covers."""
    try:
        content = json.loads((folder / PROVENANCE).read_text("utf-8-sig"))
        del content["format_version"]
        record = Record(**content)
    except (OSError, ValueError, TypeError, KeyError):
        raise DatasetError(f"{folder} has no readable record of its sources.") from None
    recorded = set(record.contents)
    for name, digest in _contents(folder):
        if digest not in recorded:
            raise DatasetError(f"{folder} holds {name}, which its record does not cover.")
    return record


def research_only_models(result: Result) -> list[str]:
    """Of those that drew the result's outlines and wrote its captions."""
    used = (model for model in result.run["models"] if model["kind"] == "change")
    return [model["name"] for model in used if model.get("research_only", True)]


def result_sources(results: Sequence[Result]) -> list[str]:
    return [
        name
        for result in results
        for name in (result.path.name, *(source["name"] for source in result.run["sources"]))
    ]


def record_reviews(folder: Path, results: Sequence[Result], terms: str, research: bool) -> None:
    """For a dataset of reviews alone, which keeps the models' outlines and captions."""
    borrowed = sorted({name for result in results for name in research_only_models(result)})
    Record(list(dict.fromkeys(result_sources(results))), terms, research, borrowed).write(folder)


def _unborrowed_record(folder: Path) -> Record:
    if not is_change_dataset(folder):
        raise DatasetError(f"{folder} has no record of its sources.")
    record = read_record(folder)
    if record.borrowed_from:
        raise DatasetError(
            f"{folder} holds outlines and captions by {record.borrowed_from[0]}, a model "
            "for research only."
        )
    return record


def _records(folders: Sequence[Path], strict: bool) -> list[Record | None]:
    """None for what has no record, or took a research-only model's output."""
    records: list[Record | None] = []
    for folder in folders:
        try:
            records.append(_unborrowed_record(folder))
        except DatasetError as error:
            if strict:
                raise DatasetError(
                    f"{error} This recipe learns only from your own data. Make the dataset with "
                    "`changecap dataset --after IMAGE --buildings FOOTPRINTS`, which can take "
                    "reviewed results too."
                ) from None
            records.append(None)
    return records


def _check_open(inputs: Sequence[Path], parent: Manifest | None) -> None:
    remedy = (
        "This recipe learns only from what allows any use. Leave it out, or use another recipe."
    )
    if parent and parent.research_only:
        raise DatasetError(f"The model {parent.name} is for research only. {remedy}")
    for path in inputs:
        try:
            record = _unborrowed_record(path)
        except DatasetError as error:
            raise DatasetError(f"{error} {remedy}") from None
        if record.research_only:
            raise DatasetError(f"{path} is recorded as being for research only. {remedy}")


def _own_terms(records: Sequence[Record], stated: str) -> str:
    sources = dict.fromkeys(name for record in records for name in record.sources)
    parts = [f"Trained on {', '.join(sources)}, whose terms apply."]
    parts += dict.fromkeys(filter(None, [*(record.terms for record in records), stated]))
    if any(record.research_only for record in records):
        parts.append(_RESEARCH_TERMS)
    return " ".join(part if part.endswith(".") else f"{part}." for part in parts)


def trace(
    request: TrainingRequest,
    parent_model: ModelFolder | None,
    folders: Sequence[Path],
    recipe: Recipe,
    backbone: str = "",
) -> dict[str, Any]:
    """The manifest's name, data and terms. A model keeps those of its parent."""
    parent = parent_model.manifest if parent_model else None
    inputs = [*folders, *request.unlabelled, *request.sentences, *request.cover]
    if recipe.open_data_only:
        _check_open(inputs, parent)
    found = _records(inputs, strict=recipe.own_data_only and not parent)
    records = [record for record in found if record]
    recorded = len(records) == len(found)
    terms = _own_terms(records, request.terms) if recorded else request.terms or _UNRECORDED_TERMS
    data = [folder.resolve().name for folder in folders]
    provenance: dict[str, Any] = {
        "sources": [name for record in records for name in record.sources],
        "backbone": backbone if recipe.pretrained else "",
        "written_sentences": recipe.written_tiles > 0,
    }
    research_only = not recorded or any(record.research_only for record in records)
    if parent:
        nothing_new = not recorded and parent.research_only and request.terms in parent.terms
        terms = parent.terms if nothing_new or terms in parent.terms else f"{parent.terms} {terms}"
        data = [*parent.training_data, *data]
        provenance["sources"] = [*parent.provenance.get("sources", []), *provenance["sources"]]
        provenance["backbone"] = parent.provenance.get("backbone", "")
        research_only = research_only or parent.research_only
    elif recorded and recipe.pretrained:
        terms += f" It started from the ImageNet backbone {backbone} ({BACKBONE_LICENCE})."
    provenance["sources"] = list(dict.fromkeys(provenance["sources"]))
    return {
        "name": request.output.resolve().name,
        "training_data": list(dict.fromkeys(data)),
        "terms": terms,
        "research_only": research_only,
        "provenance": provenance,
    }
