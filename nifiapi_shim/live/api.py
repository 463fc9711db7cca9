"""The entry point to a running NiFi's flow."""

from nifiapi_shim.live.rest import Rest


class Api(Rest):
    def processor_types(self) -> set[str]:
        listed = self.get("flow/processor-types")["processorTypes"]
        return {entry["type"].rpartition(".")[2] for entry in listed}
