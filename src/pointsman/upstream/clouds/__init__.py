"""Azure, Bedrock and Vertex as hosts. The package is imported only once a cloud is called."""

from pointsman.catalog.clouds import Cloud
from pointsman.catalog.model import Provider
from pointsman.upstream.clouds import chains
from pointsman.upstream.clouds.azure import AzureHost
from pointsman.upstream.clouds.base import CloudHost
from pointsman.upstream.clouds.bedrock import BedrockHost
from pointsman.upstream.clouds.credentials import CredentialCache
from pointsman.upstream.clouds.vertex import VertexHost

_HOSTS: dict[Cloud, type[CloudHost]] = {"azure": AzureHost, "bedrock": BedrockHost, "vertex": VertexHost}


class CloudHosts:
    """Makes the host for each call to a cloud, and keeps the credentials between calls."""

    def __init__(self) -> None:
        self._credentials = CredentialCache(chains.fetch)

    def __call__(self, provider: Provider) -> CloudHost:
        """Returns the host of a provider in a cloud."""
        assert provider.cloud
        return _HOSTS[provider.cloud](provider, self._credentials)
