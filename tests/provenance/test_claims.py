import json
import random
import zlib

import pytest
from PIL import ExifTags, Image, PngImagePlugin

from clofai_core.data.images import encode
from clofai_core.provenance.claims import MAX_SHOWN, read_claims
from clofai_core.provenance.reading import read_provenance

IMAGE = Image.new("RGB", (16, 16), "teal")
SETTINGS = "a heron at dawn, 鷺\nSteps: 20, Sampler: Euler a, Seed: 7"
GRAPH = json.dumps({"1": {"class_type": "KSampler", "inputs": {}}, "2": {"inputs": {"text": "a heron"}}})
TYPE = "http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia"


def claims(content):
    return {claim.field: claim.text for claim in read_claims(content)}


def png(**texts):
    info = PngImagePlugin.PngInfo()
    for key, text in texts.items():
        info.add_text(key, text, zip=len(text) > 100)
    return encode(IMAGE, pnginfo=info)


def with_exif(kind, comment=None, **tags):
    exif = Image.Exif()
    exif.update({ExifTags.Base[name]: value for name, value in tags.items()})
    if comment:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.UserComment] = comment
    return encode(IMAGE, kind, exif=exif.tobytes())


def xmp(description):
    spaces = (
        'xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="http://iptc.org/std/Iptc4xmpExt/2008-02-29/"'
    )
    return f"<r:RDF {spaces}><r:Description {description}</r:Description></r:RDF>".encode()


@pytest.mark.parametrize(
    "form",
    [
        f'e:DigitalSourceType="{TYPE}">',
        f"><e:DigitalSourceType>\n {TYPE}\n</e:DigitalSourceType>",
        f'><e:DigitalSourceType r:resource="{TYPE}"/>',
    ],
)
def test_the_iptc_source_type_is_shown_and_changes_no_verdict(form):
    info = PngImagePlugin.PngInfo()
    info.add_itxt("XML:com.adobe.xmp", xmp(form).decode())
    files = [encode(IMAGE, kind, xmp=xmp(form)) for kind in ("JPEG", "WEBP", "AVIF")]
    for content in (*files, encode(IMAGE, pnginfo=info), encode(IMAGE, "TIFF", tiffinfo={700: xmp(form)})):
        assert claims(content) == {"IPTC digital source type": "trainedAlgorithmicMedia (generated)"}
        assert read_provenance(content).overrule("real") is None


def test_prompts_and_workflows_in_png():
    assert claims(png(parameters=SETTINGS)) == {"Generation settings": SETTINGS}
    assert claims(png(prompt=GRAPH, workflow="{}")) == {"Prompt": "a heron", "Workflow": "{}"}
    assert claims(png(Description="a heron", Comment='{"sampler": "k_euler"}'))["Prompt"] == "a heron"
    chunk = b"tEXtprompt\0a heron"
    late = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    assert claims(png()[:-12] + late + png()[-12:]) == {"Prompt": "a heron"}  # after the pixels


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "PNG"])
def test_prompts_and_workflows_in_exif(kind):
    for start, encoding in ((b"UNICODE\0", "utf-16-be"), (b"UNICODE\0", "utf-16-le"), (b"ASCII\0\0\0", "utf-8")):
        assert claims(with_exif(kind, start + SETTINGS.encode(encoding))) == {"Generation settings": SETTINGS}
    assert claims(with_exif(kind, Model=f"prompt:{GRAPH}", Make="workflow:{}")) == {
        "Prompt": "a heron",
        "Workflow": "{}",
    }


def test_a_camera_and_a_caption_claim_nothing():
    assert read_provenance(with_exif("JPEG", b"ASCII\0\0\0Steps to the sea", Make="Canon", Model="EOS R5")) is None
    assert read_provenance(png(Description="Prompt: my garden", Comment="Created with GIMP")) is None


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_long_deep_and_damaged_metadata_is_cut_or_passed_over():
    assert claims(png(workflow="x" * 500_000))["Workflow"] == "x" * MAX_SHOWN + "… (498,000 more characters)"
    assert claims(png(prompt="[" * 100_000))["Prompt"].startswith("[[[")
    assert claims(png(prompt='{"1": {"inputs": {"text": "a\\ud800"}}}')) == {"Prompt": "a?"}
    assert claims(png(parameters=SETTINGS, **{"XML:com.adobe.xmp": "<Iptc4xmpExt"})) == {
        "Generation settings": SETTINGS
    }
    assert claims(png(parameters=SETTINGS, workflow="x" * 5_000_000)) == {"Generation settings": SETTINGS}
    draw = random.Random(0)
    for content in (png(prompt=GRAPH), with_exif("JPEG", SETTINGS.encode())):
        for _ in range(200):
            at = draw.randrange(len(content))
            assert len(claims(content[:at] + draw.randbytes(2) + content[at + draw.choice((2, 10**6)) :])) <= 1
