"""The forms in which this field's datasets ship, as folders. Only names are read here, so the files are empty."""

from collections import Counter
from itertools import product

import pytest

from clofai_core.data.corrections import parse_layout
from clofai_core.data.files import File
from clofai_core.data.reading import read_listing
from clofai_core.errors import ClofaiError


def files(tree, count=5):
    """`train,test/real,fake assets` has four folders and a fifth, each with `count` images."""
    folders = [parts for branch in tree.split() for parts in product(*(it.split(",") for it in branch.split("/")))]
    return [File((*folder, f"{n}.png"), 1, 0, None) for folder in folders for n in range(count)]


def tally(listing):
    """For each task: its reals and fakes, and where its split is given, those among them for testing."""
    counts = Counter((r.task, r.split, r.label) for r in listing.records)
    assert counts.total() == listing.count
    told = {}
    for task in dict.fromkeys(task for task, _, _ in counts):
        real, fake = (sum(n for (t, _, y), n in counts.items() if (t, y) == (task, label)) for label in (0, 1))
        told[task] = f"{real}+{fake}"
        if counts[task, "test", 1]:
            told[task] += f" test {counts[task, 'test', 0]}+{counts[task, 'test', 1]}"
    return told


SHARED = {"adm": "10+10 test 5+5", "ldm": "10+10 test 5+5"}
FORMS = {
    "a subject called train": (
        "progan/car,cat,train/0_real,1_fake biggan/0_real,1_fake", {"biggan": "5+5", "progan": "15+15"}
    ),
    "and under a split": ("train,val/progan/car,train/0_real,1_fake", {"progan": "20+20 test 10+10"}),
    "CNNDetection whole": (
        "train,val/car,train/0_real,1_fake test/progan/car,train/0_real,1_fake test/biggan/0_real,1_fake",
        {"progan": "20+20 test 10+10"},
    ),
    "a generator called deepfake": ("deepfake,real-esrgan/0_real,1_fake", {"deepfake": "5+5", "real-esrgan": "5+5"}),
    "subjects above generators": ("birds,trucks/adm,ldm/real,fake", {"adm": "10+10", "ldm": "10+10"}),
    "subjects called like classes": ("real,fake/city,nature,human,ai", {"set": "20+20"}),
    "and above them": ("nature,ai/real,fake", {"ai": "5+5", "nature": "5+5"}),
    "GenImage": (
        "ADM/imagenet_ai_0508_adm/train,val/ai,nature Wukong/imagenet_ai_0424_wukong/train,val/ai,nature",
        {"ADM": "10+10 test 5+5", "Wukong": "10+10 test 5+5"},
    ),
    "generators inside fake": ("train,test/real train,test/fake/adm,ldm", SHARED),
    "splits inside those": ("real/train,test fake/adm,ldm/train,test", SHARED),
    "generators inside both": ("train,test/real,fake/adm,ldm", SHARED),
    "generators beside real": ("train,test/real,adm,ldm assets", SHARED),
    "with subjects": ("real,adm,ldm/city,nature", {"adm": "10+10", "ldm": "10+10"}),
    "generators in the class's name": ("train,test/real,fake_adm,fake_ldm", SHARED),
    "and in both": ("train,test/adm_real,adm_fake,ldm_real,ldm_fake", SHARED),
    "UniversalFakeDetect": ("glide,ldm/1_fake laion,imagenet/0_real", {"glide": "5+5", "ldm": "5+5"}),
    "Synthbuster": ("real synthbuster/dalle2,firefly", {"dalle2": "5+5", "firefly": "5+5"}),
    "DiffusionForensics": (
        "train,test/bedroom/real,adm,pndm train,test/imagenet/real,adm test/bedroom/ldm",
        dict.fromkeys(("bedroom/adm", "bedroom/pndm", "imagenet"), "10+10 test 5+5"),
    ),
    "FaceForensics++": (
        "original_sequences/youtube/c23/frames manipulated_sequences/Deepfakes,Face2Face/c23/frames,masks",
        {"Deepfakes": "5+5", "Face2Face": "5+5"},
    ),
    "Kaggle's 140k faces": ("real_vs_fake/real-vs-fake/train,valid,test/real,fake", {"real-vs-fake": "10+10 test 5+5"}),
    "split and class in one name": ("train_real,train_fake,test_real,test_fake", {"set": "10+10 test 5+5"}),
    "an unlabelled test set": ("train/real,fake test", {"set": "5+5"}),
    "extra folders": ("train,test/real,fake,other docs/ai_figures examples/real,fake", {"set": "10+10 test 5+5"}),
    "only the fakes are split": ("real fake/train,test", {"set": "5+10 test 0+5"}),
}  # fmt: skip


@pytest.mark.parametrize("form", FORMS)
def test_forms(form):
    assert tally(read_listing(files(FORMS[form][0]), "set")) == FORMS[form][1]


@pytest.mark.parametrize(
    "pair",
    [
        *("training_real,training_fake", "RealArt,AiArtData", "realimages,fakeimages", "Real,DeepFake", "human,ai"),
        *("00_real,01_fake", "0real,1fake", "non-AI,AI", "human_generated,ai_generated", "real,midjourney"),
    ],
)
def test_class_names(pair):
    records = read_listing(files(f"{pair}"), "set").records
    assert {record.file.parts[0]: record.label for record in records} == dict(zip(pair.split(","), (0, 1), strict=True))


def test_classes_in_the_files_names():
    named = [File((name,), 1, 0, None) for n in range(5) for name in (f"real_{n}.jpg", f"{n}_ai.png")]
    assert tally(read_listing(named, "set")) == {"set": "5+5"}


@pytest.mark.parametrize(
    ("tree", "layout", "tasks", "fakes"),
    [
        ("train,test/0,1", "fake=0", {"set": "10+10 test 5+5"}, "0"),
        ("1,2/0,1", "class=2, FAKE=1", {"1": "5+5", "2": "5+5"}, "1"),
        ("coco,adm,ldm", "real=COCO", {"adm": "5+5", "ldm": "5+5"}, "adm ldm"),
        ("real,fake", "fake=real", {"set": "5+5"}, "real"),
        ("real,fake/city,sea", "task=2", {"city": "5+5", "sea": "5+5"}, "fake"),
        ("adm,ldm/real,fake", "task=none", {"set": "10+10"}, "fake"),
        ("train/adm/real,fake test/ldm/real,fake", "split=none", {"adm": "5+5", "ldm": "5+5"}, "fake"),
        ("real,fake old/real,fake", "skip=old", {"set": "5+5"}, "fake"),
    ],
)
def test_what_cannot_be_known_is_corrected(tree, layout, tasks, fakes):
    assert tally(read_listing(files(tree), "set", layout)) == tasks
    records = read_listing(files(tree), "set", layout).records
    assert all(set(fakes.split()) & set(record.file.parts) for record in records if record.label)
    assert parse_layout(str(parse_layout(layout))) == parse_layout(layout)


@pytest.mark.parametrize(
    ("tree", "layout", "cause"),
    [
        ("train,test/0,1", "", 'level 2 of set are 0, 1, so which one is fake cannot be told.*--layout "fake=1"'),
        ("city,nature", "", "which one is fake"),
        ("fake,coco", "", "which one is fake"),
        ("real,laion,adm", "", "naming all that are real"),
        ("1,2/0,1", "fake=1", "which folder level is the class"),
        ("0,1", "fake=2", "'2', which is not among the folders: 0, 1"),
        ("real,fake", "task=3", "at most 1 folders deep"),
        ("real,fake", "skip=drafts", "no such folder"),
        ("real,fake", "fakes", "KEY=VALUE"),
        ("real,fake real/fake", "", "both real and fake"),
        ("train/real,fake real", "", "neither a train nor a test"),
        ("train/real,fake a/train/real,fake", "", "in no task's folder"),
        ("train/adm/real,fake test/ldm/real,fake", "", r"under train \(adm\) and under test \(ldm\) differ"),
        ("adm/real,fake ldm/fake", "", "ldm has no real images"),
        ("photos", "", "images only in photos"),
    ],
)
def test_an_ambiguous_layout_names_the_cause(tree, layout, cause):
    with pytest.raises(ClofaiError, match=cause):
        read_listing(files(tree), "set", layout)


@pytest.mark.parametrize(
    ("tree", "said"),
    [
        ("GAN,gan/real,fake", "GAN and gan differ only in letter case"),
        ("real,fake,drafts", "neither real nor fake: drafts"),
        ("a/train,test/real,fake b/test/real,fake", "b has test images but no train split, so its 10 images"),
        ("a/real,fake b/real", "5 reals of b are left out"),
        ("real,fake/city,sea", "city, sea are merged"),
    ],
)
def test_nothing_is_merged_or_left_out_without_a_word(tree, said):
    assert said in " ".join(read_listing(files(tree), "set").notes)


@pytest.mark.parametrize(("reals", "each"), [(7, 7), (30, 20), (60, 20), (90, 30)])
def test_shared_reals_are_all_used_and_none_is_in_both_splits(reals, each):
    records = list(read_listing(files("real", reals) + files("adm,ldm,sd", 20), "set", split_seed=3).records)
    train, test = ({r.file.name for r in records if (r.label, r.split) == (0, split)} for split in ("train", "test"))
    assert not train & test and len(train | test) == reals and len(test) == reals // 5
    assert Counter(record.task for record in records if not record.label) == dict.fromkeys(("adm", "ldm", "sd"), each)


@pytest.mark.parametrize("seed", range(5))
def test_a_few_images_still_give_a_test_split(seed):
    assert tally(read_listing(files("real,fake", 3), "set", split_seed=seed)) == {"set": "3+3 test 1+1"}


def test_for_evaluation_every_labelled_image_is_listed_once():
    def listed(tree, name="set"):
        return tally(read_listing(files(tree), name, for_training=False))

    assert listed("val,test/real,fake") == {"set": "10+10 test 5+5"}
    assert listed("real/coco fake/adm,ldm") == {"adm": "0+5", "coco": "5+0", "ldm": "0+5"}
    assert listed("fake/adm,ldm") == listed("adm,ldm", "fakes") == {"adm": "0+5", "ldm": "0+5"}


def test_the_first_stored_format_keeps_its_reading():
    assert tally(read_listing(files(FORMS["generators inside fake"][0]), "set", "format-1")) == {
        "set": "10+20 test 5+10"
    }
    assert list(tally(read_listing(files("train,val/progan/car,cat/real,fake"), "set", "format-1"))) == ["car", "cat"]
