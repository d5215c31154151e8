"""The extension as a .vsix file, which is a zip archive."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, ZipInfo

from codex_workflow import __version__
from codex_workflow.hosts.install.launch import NAME, Launch

IDENTIFIER = f"{NAME}.{NAME}"  # the publisher, and the name
_SOURCE = Path(__file__).parent / "extension"
_LAUNCH = "extension/launch.json"
_MANIFEST = """<?xml version="1.0" encoding="utf-8"?>
<PackageManifest Version="2.0.0" xmlns="http://schemas.microsoft.com/developer/vsx-schema/2011">
  <Metadata><Identity Language="en-US" Id="{name}" Publisher="{name}" Version="{version}"/></Metadata>
  <Installation><InstallationTarget Id="Microsoft.VisualStudio.Code"/></Installation>
  <Assets><Asset Type="Microsoft.VisualStudio.Code.Manifest" Path="extension/package.json"/></Assets>
</PackageManifest>
"""


@dataclass(frozen=True)
class Package:
    version: str
    content: bytes


def build(launch: Launch, offers_mcp: bool) -> Package:
    """The same inputs give the same bytes.

    The version ends in a digest of the files, so the editor's list of versions shows an outdated copy.
    """
    programs = {
        "lsp": launch.running("lsp") | {"env": launch.env},
        "mcp": launch.server() if offers_mcp else None,
    }
    files = {f"extension/{file.name}": file.read_text("utf-8") for file in sorted(_SOURCE.glob("*.js*"))}
    files[_LAUNCH] = json.dumps(programs, indent=2)
    release = ".".join(re.findall(r"\d+", __version__)[:3])
    version = f"{release}-h{sha256(json.dumps(files).encode()).hexdigest()[:10]}"
    manifest = json.loads(files["extension/package.json"]) | {"version": version}
    files["extension/package.json"] = json.dumps(manifest, indent=2)
    files["extension.vsixmanifest"] = _MANIFEST.format(name=NAME, version=version)
    with ZipFile(content := BytesIO(), "w") as archive:
        for name, text in files.items():
            member = ZipInfo(name)  # it has a fixed date
            member.external_attr = 0o100644 << 16
            archive.writestr(member, text)
    return Package(version, content.getvalue())


def programs_in(vsix: Path) -> dict[str, Any]:
    """How a package starts us, under `lsp` and `mcp`. It is empty if the file is missing or damaged."""
    with suppress(OSError, BadZipFile, KeyError, ValueError), ZipFile(vsix) as archive:
        return dict(json.loads(archive.read(_LAUNCH)))
    return {}
