"""The variable CLIENTS. Each client is imported at its first use."""

import functools
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from nifi_udf.compat.instabase.clients.conversion import ConversionClient
    from nifi_udf.compat.instabase.clients.ibfile import IBFile


class Clients:
    @functools.cached_property
    def ibfile(self) -> "IBFile":
        from nifi_udf.compat.instabase.clients.ibfile import IBFile

        return IBFile()

    @functools.cached_property
    def conversion_client(self) -> "ConversionClient":
        from nifi_udf.compat.instabase.clients.conversion import ConversionClient

        return ConversionClient()

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"nifi-udf doesn't offer CLIENTS.{name}; there are ibfile and conversion_client"
        )
