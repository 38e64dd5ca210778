"""Fetches QEMU, and an architecture's Python and libraries, into the cache. It needs no root."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

from blasmatrix import linux
from blasmatrix.architectures import ARCHITECTURES, Architecture, named
from blasmatrix.errors import UnavailableError
from blasmatrix.toolchain import cache_folder

# The first release of Debian that has every architecture. Its QEMU is linked statically.
SUITE, _NEXT_SUITE = "trixie", "forky"
PYTHON = "python3.13"
_PACKAGES = (
    *(f"{PYTHON}-minimal", f"lib{PYTHON}-minimal", f"lib{PYTHON}-stdlib", "libexpat1", "zlib1g"),
    *("python3-cffi", "python3-cffi-backend", "libffi8", "python3-pycparser", "python3-ply"),
    # What libraries commonly link to, and the reference BLAS.
    *("libc6", "libgcc-s1", "libatomic1", "libgfortran5", "libgomp1", "libstdc++6"),
    *("libasan8", "libubsan1", "libblas3", "libblas-dev"),
)
_GLIBC_MINORS = range(17, 42)
_WHEEL = "scipy-openblas32"
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
# Where Ubuntu, whose own archive is another, has the address of Debian's.
_APT_TEMPLATE = Path("/usr/share/python-apt/templates/Debian.info")


def qemu_folder() -> Path:
    return _folder() / "qemu"


def root_of(architecture: Architecture) -> Path:
    """The folder that stands for `/` in the architecture's programs."""
    return _folder() / architecture.name


def wheel_of(architecture: Architecture) -> Path:
    """The folder of the architecture's build of the OpenBLAS release that is installed here."""
    return _folder() / f"{_WHEEL}-{metadata.version(_WHEEL)}-{architecture.name}"


def set_up(architecture: Architecture, mirror: str | None, say: Callable[[str], object]) -> None:
    """Fetch whatever the architecture still lacks. `mirror` is the address of a Debian archive."""
    if not qemu_folder().exists():
        say(f"Fetching QEMU from Debian {SUITE}")
        with _filling(qemu_folder()) as folder:
            everything = folder.with_name("everything")
            _install(named(linux.MACHINE), ["qemu-user"], mirror, everything)
            for program in (f"qemu-{each.qemu}" for each in ARCHITECTURES.values()):
                (everything / "usr/bin" / program).rename(folder / program)
    if not root_of(architecture).exists():
        say(f"Fetching Python and libraries for {architecture.name} from Debian {SUITE}")
        with _filling(root_of(architecture)) as folder:
            _install(architecture, _PACKAGES, mirror, folder)
            # QEMU looks here first for every path, so these would hide the machine's own.
            for unused in set(folder.iterdir()) - {folder / "usr"}:
                shutil.rmtree(unused)
            for name in ("lib", "lib64"):
                (folder / name).symlink_to(f"usr/{name}")
            # The machine's own would lead the loader to its older C library for i686.
            (folder / "etc").mkdir()
            (folder / "etc/ld.so.cache").touch()
    if not wheel_of(architecture).exists():
        say(f"Fetching {_WHEEL} for {architecture.name}")
        tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in _GLIBC_MINORS)]
        with _filling(wheel_of(architecture)) as folder:
            _run(
                *(sys.executable, "-m", "pip", "install", "--no-deps", "--only-binary=:all:"),
                *(f"--platform={tag}_{architecture.name}" for tag in tags),
                *(f"--target={folder}", f"{_WHEEL}=={metadata.version(_WHEEL)}"),
                doing=f"fetch {_WHEEL}",
            )


def _folder() -> Path:
    return cache_folder() / "emulation" / SUITE


@contextmanager
def _filling(final: Path) -> Iterator[Path]:
    """A folder that gets its name only once it is whole."""
    final.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=final.parent) as scratch:
        folder = Path(scratch, "files")
        folder.mkdir()
        yield folder
        if not final.exists():  # Another set-up may have been faster.
            folder.rename(final)


def _install(
    architecture: Architecture, packages: Sequence[str], mirror: str | None, folder: Path
) -> None:
    """Unpack the packages. One that the mirror lists but does not have comes from the next release.

    That happens for a while after a package has been updated.
    """
    if not shutil.which("apt-get") or not _KEYRING.exists():
        raise UnavailableError(
            "the set-up needs apt-get and Debian's keys: apt install debian-archive-keyring. "
            f"Without apt, copy {_folder()} from a machine that has it"
        )
    archive = mirror or _debian_archive()
    with tempfile.TemporaryDirectory() as scratch:
        state = Path(scratch)
        apt = _private_apt(state, architecture, archive, SUITE)
        try:
            _run(*apt, "download", *packages, doing="fetch Debian's packages", folder=state)
        except UnavailableError as error:
            if not (lacking := re.findall(r"/([^/_]+)_\S+\.deb +404", str(error))):
                raise
            apt = _private_apt(state, architecture, archive, _NEXT_SUITE)
            _run(*apt, "download", *lacking, doing="fetch Debian's packages", folder=state)
        for package in state.glob("*.deb"):
            _run("dpkg-deb", "--extract", str(package), str(folder), doing=f"unpack {package.name}")


def _private_apt(state: Path, architecture: Architecture, archive: str, suite: str) -> list[str]:
    """An apt-get command that knows one suite, and keeps all its files in the folder `state`."""
    for name in ("lists/partial", "none"):
        (state / name).mkdir(parents=True, exist_ok=True)
    (state / "sources.list").write_text(f"deb [signed-by={_KEYRING}] {archive} {suite} main\n")
    # The machine's own settings are read for its proxies, but its hooks must not run.
    hooks = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
    (state / "apt.conf").write_text("".join(f"#clear APT::Update::{each};\n" for each in hooks))
    options = {
        "APT::Architecture": architecture.debian,
        "APT::Architectures": architecture.debian,
        "Acquire::Languages": "none",
        "Dir::Cache": state,
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": state / "none",
        "Dir::Etc::PreferencesParts": state / "none",
        "Dir::State": state,
        "Dir::State::status": "/dev/null",
    }
    apt = ["apt-get", "-qq", "-c", str(state / "apt.conf")]
    apt += [word for name, value in options.items() for word in ("-o", f"{name}={value}")]
    _run(*apt, "update", "--error-on=any", doing="read Debian's list of packages")
    return apt


def _debian_archive() -> str:
    """The address of the Debian archive that this machine knows."""
    listing = ("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)")
    known = _run(*listing, doing="list apt's sources").split()
    if _APT_TEMPLATE.exists():
        known += re.findall(r"^BaseURI: (\S+)", _APT_TEMPLATE.read_text(), re.MULTILINE)
    for address in known:
        if re.fullmatch(r"https?://[^/]*debian[^/]*/debian/", address):
            return address
    raise UnavailableError(
        "this machine knows no Debian archive: name one with --mirror, "
        "or apt install python-apt-common"
    )


def _run(*command: str, doing: str, folder: Path | None = None) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        errors = re.findall(r"^(?:E|ERROR): .*", done.stderr, re.MULTILINE)
        raise UnavailableError("\n".join([f"cannot {doing}:", *(errors or [done.stderr[-1000:]])]))
    return done.stdout
