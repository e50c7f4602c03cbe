"""Which of the provider's images a flavour boots."""

import re

from qad_core.base.errors import QadError, lookup
from qad_infra.hyperstack import Hyperstack
from qad_infra.records import Quote
from qad_infra.remote.drivers import OLDEST_DRIVER
from qad_infra.settings import load_settings, settings_file

# As in "Ubuntu Server 24.04 LTS R570 CUDA 12.8 with Docker", where 570 is the NVIDIA driver.
_NAME = re.compile(r"Ubuntu Server (?P<release>\d+\.\d+) LTS(?:.*\bR(?P<driver>\d{3})\b)?")


def choose_image(provider: Hyperstack, quote: Quote) -> str:
    """Return QAD_VM_IMAGE, or else the Ubuntu image with the newest driver that the flavour may
    boot. Of equal ones it takes the newest Ubuntu, and then the one with the fewest extras."""
    if named := load_settings().vm_image:
        return named
    flavor = lookup(provider.flavors(quote.region), quote.flavor, "flavour")
    ranked = []
    for image in provider.images(quote.region):
        if (parts := _NAME.match(image.name)) and flavor.may_boot(image):
            driver = int(parts["driver"] or 0)
            if driver >= OLDEST_DRIVER or not flavor.gpu_count:
                fit = driver if flavor.gpu_count else -driver
                ranked.append((fit, parts["release"], -len(image.name), image.name))
    if not ranked:
        needed = f" with NVIDIA driver {OLDEST_DRIVER} or newer" if flavor.gpu_count else ""
        raise QadError(
            f"Hyperstack lists no Ubuntu image{needed} for {flavor.name} in {quote.region}. Choose "
            f"another flavour, or name an image with QAD_VM_IMAGE in {settings_file()}."
        )
    return max(ranked)[-1]
