"""The options of `train` and `evaluate`."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Optional, TypedDict, Union

from .option import Option, PathLike
from .runs import DEVICE

Paths = Union[PathLike, Sequence[PathLike]]
Setting = Union[bool, int, float, str, Sequence[int]]


class TrainKeywords(TypedDict, total=False):
    parent: Annotated[
        Optional[PathLike],
        Option("model", "Start from", "Start from this model.", metavar="MODEL", advanced=False),
    ]
    minutes: Annotated[
        Optional[float],
        Option(
            "number",
            "Minutes to spend",
            "Fit the recipe own or fine-tune to this time.",
            positive=True,
            advanced=False,
        ),
    ]
    recipe: Annotated[
        Optional[PathLike],
        Option(
            "text",
            "Recipe",
            "compact, own, paper, fine-tune or a TOML file. With --from: fine-tune.",
            metavar="NAME_OR_FILE",
        ),
    ]
    preset: Annotated[
        str,
        Option(
            "choice",
            "Preset",
            "The recipe, where neither --recipe nor --from is given.",
            "compact",
            choices=("compact", "paper"),
        ),
    ]
    settings: Annotated[
        Union[Mapping[str, Setting], str, None],
        Option(
            "settings",
            "Settings",
            "Override the network or the recipe, as in batch=4.",
            metavar="NAME=VALUE",
        ),
    ]
    naip: Annotated[
        Optional[PathLike],
        Option(
            "file",
            "Other imagery's pairs",
            "Labelled pairs of other imagery, to learn its ground from.",
            metavar="FOLDER",
        ),
    ]
    sentences: Annotated[
        Paths,
        Option("files", "Sentences", "Sentences for tiles of the datasets' scenes.", (), "CSV"),
    ]
    cover: Annotated[
        Paths, Option("files", "Cover maps", "Land-cover maps of the datasets' images.", (), "ZIP")
    ]
    teacher: Annotated[str, Option("text", "Teacher", "dinov2, none or a scene model.", "dinov2")]
    unlabelled: Annotated[
        Paths,
        Option(
            "files",
            "Unlabelled data",
            "Scenes: a change dataset for the teacher to caption.",
            (),
            "FOLDER",
        ),
    ]
    terms: Annotated[str, Option("text", "Terms of your data", "Your data's terms of use.", "")]
    seed: Annotated[
        int, Option("integer", "Seed", "The same seed draws the same samples.", 0, minimum=0)
    ]
    device: Annotated[str, DEVICE]


class EvaluateKeywords(TypedDict, total=False):
    model: Annotated[
        Optional[PathLike],
        Option(
            "model",
            "Model",
            "By default the bundled one of the data's kind.",
            metavar="NAME_OR_FOLDER",
            advanced=False,
        ),
    ]
    split: Annotated[str, Option("text", "Split", "The split to score on.", "test", advanced=False)]
    quick: Annotated[
        bool,
        Option(
            "flag",
            "Leave out the slow measures",
            "Leave out METEOR, the robustness checks and the erased buildings.",
            False,
            advanced=False,
        ),
    ]
    mask_rare_words: Annotated[
        bool,
        Option("flag", "Mask rare words", "Score as LEVIR-CC's reference code does.", False),
    ]
    points: Annotated[
        Optional[PathLike],
        Option(
            "file",
            "Cover points",
            "A CSV file of labelled points, to score the land cover at.",
            metavar="FILE",
        ),
    ]
    device: Annotated[str, DEVICE]
