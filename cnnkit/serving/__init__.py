"""Exporting for TF Serving, serving, and calling a server."""

from cnnkit.serving.client import Client
from cnnkit.serving.engines import serve
from cnnkit.serving.repository import rollback

__all__ = ["Client", "rollback", "serve"]
