"""Exporting for TF Serving, serving, and calling a server."""

from cnnkit.serving.admission import check
from cnnkit.serving.client import Client
from cnnkit.serving.engines import serve
from cnnkit.serving.withdrawal import rollback

__all__ = ["Client", "check", "rollback", "serve"]
