"""Cases of work that few tasks share."""

import caches
import partitions
from cases.notation import reading, warm_case
from cases.settings import ADVISORY_SIZE, MASTER, PARTITIONS, SKEW_THRESHOLD, UNMERGED

CASES = [
    *warm_case(
        "single-partition-window",
        "click-tickets",
        partitions.number_clicks,
        {**reading("clicks-week"), "rounds": 44, "by_day": False},
        fixed={"by_day": True},
        near_miss={"job": partitions.accumulate_days, **reading("clicks"), "rounds": None, "by_day": None},
    ),
    *warm_case(
        "single-partition-coalesce",
        "audit-export",
        partitions.export_audit,
        {**reading("clicks"), "rounds": 6, "shuffle": False},
        fixed={"shuffle": True},
        near_miss={"job": partitions.export_countries, "rounds": None},
    ),
    *warm_case(
        "single-partition-repartition",
        "token-export",
        partitions.export_tokens,
        {**reading("clicks-week"), "rounds": 50, "merge_first": True},
        fixed={"merge_first": False},
        near_miss={
            "job": partitions.export_countries,
            **reading("clicks"),
            "shuffle": True,
            "rounds": None,
            "merge_first": None,
        },
    ),
    *warm_case(
        "data-skew-coalesced",
        "purchase-signing",
        partitions.sign_purchases,
        {**reading("purchases-one-hot", "users"), "rounds": 8},
        fixed={SKEW_THRESHOLD: "16m", ADVISORY_SIZE: "16m"},
        # The preview visits seven of the eight partitions.
        near_miss={
            "job": caches.preview_then_report,
            **reading("clicks"),
            "rounds": 14,
            "spark.sql.limit.initialNumPartitions": "7",
        },
    ),
    *warm_case(
        "data-skew-several",
        "purchase-verification",
        partitions.verify_purchases,
        {**reading("purchases-three-hot", "users"), MASTER: "local[8]", **UNMERGED, PARTITIONS: "32"},
        fixed={SKEW_THRESHOLD: "2m", ADVISORY_SIZE: "1m"},
        near_miss=reading("purchases-even", "users"),
    ),
]
