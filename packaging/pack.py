"""Wraps built binaries as npm packages and Python wheels.

A package that is given no name is for installing from its file: registries refuse it, and it asks
them for nothing.
"""

import argparse
import base64
import hashlib
import io
import json
import re
import stat
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import tomllib
from notices import notices

ROOT = Path(__file__).resolve().parent.parent
LICENCE = (ROOT / "LICENSE").read_bytes()
WORKSPACE = tomllib.loads((ROOT / "Cargo.toml").read_text("utf-8"))["workspace"]["package"]
CRATE = tomllib.loads((ROOT / "crates/rigorrun/Cargo.toml").read_text("utf-8"))["package"]
VERSION: str = WORKSPACE["version"]
SUMMARY: str = CRATE["description"]
README = (ROOT / "README.md").read_bytes()

# Rust's target to npm's system and processor, and a wheel's platform.
TARGETS = {
    "x86_64-unknown-linux-gnu": ("linux", "x64", "manylinux_2_{glibc}_x86_64"),
    "aarch64-unknown-linux-gnu": ("linux", "arm64", "manylinux_2_{glibc}_aarch64"),
    "x86_64-apple-darwin": ("darwin", "x64", "macosx_11_0_x86_64"),
    "aarch64-apple-darwin": ("darwin", "arm64", "macosx_11_0_arm64"),
    "x86_64-pc-windows-msvc": ("win32", "x64", "win_amd64"),
}
NOTICES = "THIRD-PARTY-NOTICES"
PROGRAMS = {"rigorrun", "rigorrun.exe", "launcher.js"}

Files = dict[str, bytes]


@dataclass
class Binary:
    system: str
    processor: str
    wheel_platform: str
    contents: bytes
    notices: bytes

    @property
    def file(self) -> str:
        return "rigorrun.exe" if self.system == "win32" else "rigorrun"


def read_binary(argument: str) -> Binary:
    target, _, path = argument.partition("=")
    if target not in TARGETS or not Path(path).is_file():
        raise argparse.ArgumentTypeError(f"give TARGET=FILE, for one of: {', '.join(TARGETS)}")
    system, processor, platform = TARGETS[target]
    contents = Path(path).read_bytes()
    # pip then refuses the wheel where the C library is older than the binary needs.
    glibc = max(map(int, re.findall(rb"\0GLIBC_2\.(\d+)", contents)), default=17)
    return Binary(
        system, processor, platform.format(glibc=glibc), contents, notices(target).encode()
    )


def mode(path: str) -> int:
    return 0o755 if path.rpartition("/")[2] in PROGRAMS else 0o644


def write_npm(out: Path, name: str, files: Files) -> None:
    stem = name.removeprefix("@").replace("/", "-")
    out.mkdir(parents=True, exist_ok=True)
    with tarfile.open(out / f"{stem}-{VERSION}.tgz", "w:gz", compresslevel=6) as archive:
        for path, contents in files.items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size, entry.mode = len(contents), mode(path)
            archive.addfile(entry, io.BytesIO(contents))


def pack_npm(out: Path, binaries: list[Binary], name: str | None, repository: str | None) -> None:
    def package(name: str, **keys: object) -> Files:
        about = {"version": VERSION, "description": SUMMARY, "license": WORKSPACE["license"]}
        if repository:
            keys["repository"] = {"type": "git", "url": f"git+{repository}.git"}
        manifest = json.dumps({"name": name, **about, **keys}, indent=2)
        return {"package.json": manifest.encode(), "LICENSE": LICENCE}

    launcher = name or "rigorrun"
    carriers = {}
    for binary in binaries:
        carrier = f"{launcher}-{binary.system}-{binary.processor}"
        fits = {"os": [binary.system], "cpu": [binary.processor]}
        if binary.system == "linux":
            fits["libc"] = ["glibc"]
        carried = {binary.file: binary.contents, NOTICES: binary.notices}
        carriers[carrier] = package(carrier, **fits) | carried
    files = {"launcher.js": (ROOT / "packaging/launcher.js").read_bytes(), "README.md": README}
    for carrier, contents in carriers.items():
        if name:
            write_npm(out / "platforms", carrier, contents)
        else:
            files |= {f"node_modules/{carrier}/{path}": it for path, it in contents.items()}
    manifest = package(
        launcher,
        bin={"rigorrun": "launcher.js"},
        engines={"node": ">=18"},
        optionalDependencies=dict.fromkeys(carriers, VERSION),
        **({} if name else {"private": True, "bundleDependencies": list(carriers)}),
    )
    write_npm(out, launcher, manifest | files)


def pack_wheel(out: Path, binary: Binary, name: str | None, repository: str | None) -> None:
    stem = f"{re.sub(r'[-_.]+', '_', name or 'rigorrun').lower()}-{VERSION}"
    tag = f"py3-none-{binary.wheel_platform}"
    metadata = [
        "Metadata-Version: 2.4",
        f"Name: {name or 'rigorrun'}",
        f"Version: {VERSION}",
        f"Summary: {SUMMARY}",
        f"License-Expression: {WORKSPACE['license']}",
        "License-File: LICENSE",
        f"License-File: {NOTICES}",
        "Description-Content-Type: text/markdown",
    ]
    if not name:
        metadata.append("Classifier: Private :: Do Not Upload")
    if repository:
        metadata.append(f"Project-URL: Source, {repository}")
    wheel = f"Wheel-Version: 1.0\nGenerator: rigorrun\nRoot-Is-Purelib: false\nTag: {tag}\n"
    files = {
        # Installers put what is in `scripts` on the PATH, so no Python runs in between.
        f"{stem}.data/scripts/{binary.file}": binary.contents,
        f"{stem}.dist-info/METADATA": "\n".join([*metadata, "", ""]).encode() + README,
        f"{stem}.dist-info/WHEEL": wheel.encode(),
        f"{stem}.dist-info/licenses/LICENSE": LICENCE,
        f"{stem}.dist-info/licenses/{NOTICES}": binary.notices,
    }
    record = ""
    for path, contents in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=")
        record += f"{path},sha256={digest.decode()},{len(contents)}\n"
    files[f"{stem}.dist-info/RECORD"] = f"{record}{stem}.dist-info/RECORD,,\n".encode()
    out.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(out / f"{stem}-{tag}.whl", "w") as archive:
        for path, contents in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (stat.S_IFREG | mode(path)) << 16
            archive.writestr(entry, contents, zipfile.ZIP_DEFLATED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", nargs="+", type=read_binary, metavar="TARGET=FILE")
    parser.add_argument(
        "--out", type=Path, required=True, help="gets npm/, wheels/ and the notices"
    )
    parser.add_argument("--npm-name", help="@SCOPE/NAME, in a scope that you own")
    parser.add_argument("--pypi-name", help="a project that you own")
    parser.add_argument("--repository", help="the address of the source")
    args = parser.parse_args()
    # Outside a scope, anyone could register a platform's package first.
    if args.npm_name and not re.fullmatch(r"@[\w.-]+/[\w.-]+", args.npm_name):
        parser.error("--npm-name needs a scope, as in @SCOPE/NAME")
    if not re.fullmatch(r"\d+\.\d+\.\d+", VERSION):
        parser.error(f"npm and pip spell the version {VERSION} differently; release X.Y.Z")
    pack_npm(args.out / "npm", args.binaries, args.npm_name, args.repository)
    for binary in args.binaries:
        pack_wheel(args.out / "wheels", binary, args.pypi_name, args.repository)
        # For a binary that is passed on by itself.
        beside = args.out / f"{NOTICES}-{binary.system}-{binary.processor}.txt"
        beside.write_bytes(binary.notices)


if __name__ == "__main__":
    main()
