"""Pretrained weights from the Hugging Face hub: downloaded once, then read from its cache."""

import logging
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import constants

from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError

log = logging.getLogger(__name__)

WEIGHTS = "model.safetensors"
VGG16_COMMIT = "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"  # pragma: allowlist secret
DINOV2_COMMIT = "ed25f3a31f01632728cabb09d1542f84ab7b0056"  # pragma: allowlist secret


class Release(NamedTuple):
    """A repository at one commit."""

    repository: str
    revision: str
    megabytes: int


RELEASES = {
    # VGG-19's commit is the one first downloaded; the model file records it, and holds the layers.
    "vgg19": Release("timm/vgg19.tv_in1k", "main", 575),
    "vgg16": Release("timm/vgg16.tv_in1k", VGG16_COMMIT, 553),
    "dinov2": Release("facebook/dinov2-small", DINOV2_COMMIT, 88),
}


def fetch(name: str) -> Path:
    """Return a release's weights. The name of its folder is the commit."""
    repository, revision, megabytes = RELEASES[name]
    folder = Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots")
    if (path := folder / revision / WEIGHTS).is_file():  # without loading the hub's client
        return path
    import truststore  # noqa: PLC0415
    from huggingface_hub import hf_hub_download  # noqa: PLC0415

    download = partial(hf_hub_download, repository, WEIGHTS, revision=revision)
    with suppress(OSError):
        return Path(download(local_files_only=True))
    log.info("Downloading %s (%d MB). This happens once.", repository, megabytes)
    truststore.inject_into_ssl()  # the system's authorities include a company's own
    try:
        return Path(download())
    except Exception as error:  # the hub's client and its transports have no common error
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        cure = (
            ""
            if name == "dinov2"
            else f", give a file with {spell('weights')}, or try another {spell('backbone')}"
        )
        raise CloudmaskError(
            f"Cannot download {repository} ({cause}): check the connection and the proxy{cure}."
        ) from error
    finally:
        truststore.extract_from_ssl()
