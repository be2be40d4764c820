"""The words that datasets use for classes, splits, generators and subjects."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from clofai_core.data.benchmark import FAKE, REAL
from clofai_core.data.corrections import Corrections, advice
from clofai_core.data.files import natural
from clofai_core.errors import ClofaiError

# In a name with several, the earlier line wins: `fake_nature` and `ai_human_faces` are fakes.
_CLASS_WORDS = (
    {"real": REAL, "reals": REAL, "fake": FAKE, "fakes": FAKE},
    dict.fromkeys(("ai", "aigc", "aigenerated", "generated", "synthetic", "synthesis", "artificial"), FAKE)
    | dict.fromkeys(("deepfake", "deepfakes", "forged", "manipulated"), FAKE),
    dict.fromkeys(("nature", "natural", "authentic", "genuine", "human", "original", "originals", "pristine"), REAL),
)
_SPLITS = {
    **dict.fromkeys(("train", "training", "trainset"), "train"),
    **dict.fromkeys(("test", "testing", "testset"), "test"),
    **dict.fromkeys(("val", "valid", "validation", "valset"), "val"),
}
_FILLER = re.compile(r"images?|imgs?|photos?|pictures?|data|dataset|sets?|split|class|label|is|no[nt]?|v|\d+")
_TRUTH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_GENERATOR = re.compile(
    r"(?<!or)(?<!ve)gan|diffus|dall.?e|midjourney|glide|flux|vae|imagen(?!et)|firefly|wukong|vqdm|sdxl|dd[ip]m|pndm"
    r"|faceswap|face2face|faceshifter|neuraltex|kandinsky|gpt|(?<![a-z])(adm|ldm|sd|sdv|mj|dit|task|gen)(?![a-z])"
)
_PHOTO_COLLECTION = re.compile(r"(ms)?coco|laion|imagenet|ffhq|lsun|raise|celeba|cifar|flickr|unsplash|openimages")
# CNNDetection's subjects, which are those of LSUN and CycleGAN, and ImageNet's.
_SUBJECT = re.compile(
    r"airplane|apple|bedroom|bicycle|bird|boat|bottle|bus|car|cat|chair|church|cow|diningtable|dog|horse|motorbike"
    r"|orange|person|pottedplant|sheep|sofa|summer|train|tvmonitor|winter|zebra|n\d{8}"
)
_ASIDE = re.compile(r"assets?|docs?|fig(ure)?s?|examples?|previews?|teasers?|masks?|thumbnails|unlabell?ed|unknown")
_VAGUE = re.compile(r"others?|misc|extras?|backups?|old|te?mp|samples?|outputs?|results?|none|nan?|n/a|null|[-\d.]*")


class Sure(IntEnum):
    """How well a class is known. Where several folders of a path name one, the surest counts."""

    HINTED = 1  # a class's word is in the name, and no name beside it bears that out
    IMPLIED = 2  # the reals are named, and what lies beside them is taken for generators
    NAMED = 3  # the name is real or fake
    PAIRED = 4  # both classes are named side by side; to this is added how plainly
    GIVEN = 8  # by the user


class Named(NamedTuple):
    label: int
    plain: bool  # by the very word real or fake
    rest: str  # what else the name says, such as `adm` in `fake_adm_images`


def folded(name: str) -> str:
    """What names have in common that differ only in letter case, or in how macOS composes accents."""
    return unicodedata.normalize("NFC", name).casefold().strip()


def shared_depth(paths: Iterable[Sequence[str]]) -> int:
    """How many folders all paths begin with alike."""
    alike = [len(set(map(folded, level))) == 1 for level in zip(*paths, strict=False)]
    return [*alike, False].index(False)


def _words(name: str) -> list[str]:
    name = re.sub(r"(?i)^(real|fake|ai)(?=images?$|faces?$|art$|data$)", r"\1 ", name)
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+", name)]


@lru_cache(maxsize=4096)
def class_in(name: str) -> Named | None:
    """The class in a name such as `REAL`, `1_fake`, `AiArtData` or `non-AI`; none in `real_vs_fake`."""
    words = " ".join(_words(name)).replace("human generated", "human").replace("deep fake", "deepfake").split()
    found = [[known[word] for word in words if word in known] for known in _CLASS_WORDS]
    first = next((set(labels) for labels in found if labels), set())
    compared = len({label for labels in found for label in labels}) > 1 and {"vs", "and", "or"} & set(words)
    if len(first) != 1 or compared:
        return None
    label = first.pop()
    rest = [
        part
        for part in re.split(r"[\s_]+", name)
        if not any(word in known for word in _words(part) for known in (*_CLASS_WORDS, _SPLITS))
        and not all(map(_FILLER.fullmatch, _words(part)))
    ]
    if not rest:  # the words may be joined in another way, as in RealArt or fake-adm
        rest = [w for w in words if not (_FILLER.fullmatch(w) or any(w in it for it in (*_CLASS_WORDS, _SPLITS)))]
    negated = re.search(r"\bno[nt]? (real|fake|ai|generated|synthetic|deepfake|human|authentic)\b", " ".join(words))
    return Named(1 - label if negated else label, bool(found[0]), "_".join(rest))


@lru_cache(maxsize=4096)
def split_named(name: str) -> str | None:
    """The split that a folder or value stands for: `Test`, `train_images`, `val2017` or `train_real`."""
    words = [word for word in _words(name) if not (_FILLER.fullmatch(word) or any(word in it for it in _CLASS_WORDS))]
    return _SPLITS.get(words[0]) if len(words) == 1 else None


def split_in(parts: Sequence[str]) -> str | None:
    """The split that a path mentions, as in `data/train-00000-of-00004.parquet`. The innermost mention counts."""
    words = (word for part in reversed(parts) for word in re.findall("[a-z]+", part.casefold()))
    return next((_SPLITS[word] for word in words if word in _SPLITS), None)


def is_generator(name: str) -> bool:
    return bool(_GENERATOR.search(name.casefold()))


def is_subject(name: str) -> bool:
    return bool(_SUBJECT.fullmatch(name.casefold()))


def is_aside(name: str) -> bool:
    """Whether a folder is, by its name, no part of the labelled data."""
    return bool(_ASIDE.fullmatch(name.casefold()))


def truth(value: str) -> bool | None:
    return _TRUTH.get(folded(value))


def is_among(value: str, typed: Iterable[str]) -> bool:
    return any(folded(it) == folded(value) or (truth(it) is not None and truth(it) == truth(value)) for it in typed)


def classify(values: Collection[str], corrections: Corrections) -> dict[str, tuple[int, int]]:
    """The class of each of a column's values, or of folders side by side, and how sure it is. Others are left out."""
    classes: dict[str, tuple[int, int]] = {}
    names = {value: named for value in values if (named := class_in(value))}
    paired = {named.label for named in names.values()} == {REAL, FAKE}
    for value, named in names.items():
        alone = Sure.NAMED if named.plain and not named.rest else Sure.HINTED
        classes[value] = named.label, Sure.PAIRED + 2 * named.plain + (not named.rest) if paired else alone
    given = {v: k for k, it in ((REAL, corrections.real), (FAKE, corrections.fake)) for v in values if is_among(v, it)}
    if len(given) == 1:  # of two values, one settles the other
        ((value, label),) = given.items()
        others = [other for other in values if other != value and (other in names) == (value in names)]
        others = [other for other in others if not is_aside(other)]
        if len(others) == 1 and not (corrections.real and corrections.fake) and len({*names} - {value}) != 1:
            given[others[0]] = 1 - label
        elif len(values) == 2:
            given = dict.fromkeys(values, 1 - label) | given
    classes |= {value: (label, Sure.GIVEN) for value, label in given.items()}

    reals = [value for value, (label, _) in classes.items() if label == REAL]
    rest = [v for v in values if v not in classes and not (is_aside(v) or split_named(v))]
    if corrections.fake and given:
        return classes
    if any(v in given for v in reals):
        return classes | dict.fromkeys(rest, (FAKE, Sure.GIVEN))
    # A collection of photos beside the reals could be more of them, or fakes made from it: only the user knows.
    unclear = any(_PHOTO_COLLECTION.match(folded(value)) and not is_generator(value) for value in rest)
    plainly = any(names[value].plain and not names[value].rest for value in reals)
    if reals and not (unclear and not paired):
        fakes = [v for v in rest if is_generator(v) or (plainly and not paired and not _VAGUE.fullmatch(folded(v)))]
        for value in (*fakes, *reals) if fakes else ():
            label, sure = classes.get(value, (FAKE, 0))
            classes[value] = label, max(sure, Sure.IMPLIED)
    return classes


def check_given(corrections: Corrections, values: Collection[str], where: str) -> None:
    """Refuse a correction that names what is not there, which would otherwise be passed over."""
    for typed in (*corrections.fake, *corrections.real):
        if not any(is_among(value, [typed]) for value in values):
            raise ClofaiError(f"layout names {typed!r}, which is not among {where}: {some(values)}.")
        if is_among(typed, corrections.fake) and is_among(typed, corrections.real):
            raise ClofaiError(f"layout calls {typed!r} both real and fake.")


def which_is_fake(values: Collection[str], where: str) -> ClofaiError:
    first, *_, last = sorted(values, key=natural)
    real = next((value for value in values if (named := class_in(value)) and named.label == REAL), None)
    if len(values) == 2:
        how = f"if it is {last}, {advice(f'fake={last}')}, and otherwise to fake={first}"
    else:
        how = f"{advice(f'real={real or first}')}, naming all that are real; the others are then fakes"
    return ClofaiError(f"{where} are {some(values)}, so which one is fake cannot be told; {how}.")


def some(names: Iterable[str], most: int = 6) -> str:
    names = sorted(set(names), key=natural)
    return ", ".join(name[:60] for name in names[:most]) + (f" and {len(names) - most:,} more" * (len(names) > most))
