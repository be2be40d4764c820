"""Pretrained weights from the Hugging Face hub, as safetensors."""

from clofai_core.errors import ClofaiError


def download_weights(repository: str) -> str:
    """The path of the weights in the hub's cache. The network is asked only if they are not there yet."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repository, "model.safetensors"), str):
        return cached
    try:
        return hf_hub_download(repository, "model.safetensors")
    except Exception as error:  # the hub and its HTTP client raise many kinds
        raise ClofaiError(
            f"Could not download the weights {repository} from huggingface.co ({type(error).__name__}); "
            "check the connection, or train from scratch with pretrained=false."
        ) from error
