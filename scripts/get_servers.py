"""Install the servers that the tests run against into .tools/, from conda-forge, without root."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

TOOLS = Path(__file__).resolve().parent.parent / ".tools"
# Each gets its own prefix, because Valkey also installs programs under Redis's names.
PACKAGES = {
    "redis-server": "redis-server >=8",
    "valkey-server": "valkey-server >=8",
    "memcached": "memcached",
    "sqlite3": "sqlite ==3.34.0",  # the oldest that the store supports
}


def locate(program: str) -> Path | None:
    """Any memcached will do, but a system's Redis may be too old for vector sets."""
    installed = TOOLS / program / "bin" / program
    if installed.exists():
        return installed
    on_path = shutil.which(program) if program == "memcached" else None
    return Path(on_path) if on_path else None


async def install(program: str) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"], [PACKAGES[program]], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, target_prefix=TOOLS / program, show_progress=False)


def main() -> None:
    for program in PACKAGES:
        if locate(program) is None:
            print(f"Installing {program} into {TOOLS}", file=sys.stderr)
            asyncio.run(install(program))


if __name__ == "__main__":
    main()
    # Rattler's threads can abort the interpreter as it shuts down, when all is already installed.
    os._exit(0)
