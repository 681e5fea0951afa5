#!/usr/bin/env python3
"""Replays measured NoC transfers with ft-bench noc, and prints the model's errors for each class of transfer."""

import argparse
import csv
import math
import statistics
import subprocess
from collections import defaultdict


def class_of(row: dict[str, str]) -> str:
    """Such as "read l1" or "multicast l1 with loopback"."""
    return f"{row['op']} {row['memory']}" + (" with loopback" if row["loopback"] == "1" else "")


def main() -> None:
    """Prints one line for each class."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ft_bench", help="the built ft-bench")
    parser.add_argument("measurements", help="a file laid out as tests/data/silicon/noc_latencies.csv")
    arguments = parser.parse_args()
    command = [arguments.ft_bench, "noc", arguments.measurements]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()

    errors: dict[str, list[float]] = defaultdict(list)
    for row in csv.DictReader(line for line in lines if not line.startswith("#")):
        errors[class_of(row)].append(abs(int(row["modelled_cycles"]) / int(row["total_cycles"]) - 1))

    print(f"{'Transfers':<28}{'Rows':>6}{'Median error':>14}{'90th percentile':>17}{'Worst':>8}")
    for name, sizes in errors.items():
        sizes.sort()
        percentile = sizes[math.ceil(len(sizes) * 9 / 10) - 1]
        print(f"{name:<28}{len(sizes):>6}{statistics.median(sizes):>14.1%}{percentile:>17.1%}{sizes[-1]:>8.1%}")


if __name__ == "__main__":
    main()
