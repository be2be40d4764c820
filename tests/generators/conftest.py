import numpy as np
import pytest
from PIL import Image


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("CLOFAI_HOME", str(tmp_path / "home"))


@pytest.fixture
def photos(tmp_path):
    """Writes textured photos. Photo i has the blue value 4·i everywhere, so any crop names its photo."""

    def write(count, side=32, first=0):
        folder = tmp_path / "reals"
        folder.mkdir(exist_ok=True)
        for number in range(first, first + count):
            blobs = np.random.default_rng(number).integers(0, 256, (12, 12, 3), np.uint8)
            blobs[..., 2] = 4 * number
            Image.fromarray(blobs).resize((side, side)).save(folder / f"{number}.png")
        return folder

    return write


@pytest.fixture
def pipeline_folder(tmp_path):
    from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel

    unet = UNet2DModel(
        sample_size=8,
        block_out_channels=(8,),
        down_block_types=("DownBlock2D",),
        up_block_types=("UpBlock2D",),
        layers_per_block=1,
        norm_num_groups=2,
    )
    DDPMPipeline(unet, DDPMScheduler(num_train_timesteps=20)).save_pretrained(tmp_path / "pipeline")
    return tmp_path / "pipeline"
