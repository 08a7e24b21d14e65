"""Creates a conda environment with py-rattler, for machines that have no conda.

Usage: python create_environment.py ENVIRONMENT.yml PREFIX PLATFORM
"""

import asyncio
import sys
from pathlib import Path

import yaml
from rattler import VirtualPackage, install, solve


async def create(file: Path, prefix: Path, platform: str) -> None:
    wanted = yaml.safe_load(file.read_bytes())
    print("Solving the environment")
    records = await solve(
        wanted["channels"],
        wanted["dependencies"],
        platforms=[platform, "noarch"],
        virtual_packages=VirtualPackage.detect(),
    )
    print(f"Installing {len(records)} packages")
    await install(records, prefix)


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]))
