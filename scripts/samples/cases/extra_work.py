"""Cases of work that a job need not do at all."""

import aggregates
import caches
import learning
import reads
from cases.notation import reading, warm_case

CASES = [
    *warm_case(
        "unpruned-scan",
        "last-day-report",
        reads.report_period,
        {**reading("clicks-by-day"), "since": "2026-11-30", "columns": ["url", "session"], "by_partition": False},
        fixed={"by_partition": True},
        # Every partition is needed.
        near_miss={"since": "2026-11-01 06:00:00", "columns": ["cents"]},
    ),
    *(
        run
        for kind in ("csv", "json")
        for run in warm_case(
            f"schema-inference-{kind}",
            f"{kind}-totals",
            reads.total_countries,
            {**reading(f"clicks-{kind}-large"), "kind": kind, "infer": True},
            fixed={"infer": False},
            near_miss=reading(f"clicks-{kind}-sample"),
        )
    ),
    *warm_case(
        "wasted-cache-once",
        "click-summary",
        caches.summarize_clicks,
        {**reading("clicks"), "cache": True, "reports": 1},
        fixed={"cache": False},
        near_miss={**reading("clicks-sample"), "reports": 4},
    ),
    *warm_case(
        "wasted-cache-columns",
        "profile-summary",
        caches.summarize_profiles,
        {**reading("profiles"), "scores": 2, "narrow": False},
        fixed={"narrow": True},
        near_miss={**reading("profiles-sample"), "scores": 20},
    ),
    *warm_case(
        "wasted-cache-overflow",
        "visitor-summary",
        caches.summarize_visitors,
        {**reading("clicks-small-files"), "rounds": 4, "disk": False, "spark.driver.memory": "1500m"},
        fixed={"disk": True},
        near_miss=reading("clicks-sample"),
    ),
    *warm_case(
        "row-expansion-explode",
        "rolling-totals",
        aggregates.roll_totals,
        {**reading("clicks-large"), "days": 120, "sum_first": False},
        fixed={"sum_first": True},
        near_miss={**reading("clicks"), "days": 2},
    ),
    *warm_case(
        "row-expansion-distinct",
        "country-variety",
        aggregates.count_values,
        {**reading("clicks-large"), "columns": ["day", "shop", "page", "cents"], "sets": False},
        fixed={"sets": True},
        near_miss={**reading("clicks-week"), "columns": ["day", "shop"]},
    ),
    *warm_case(
        "group-by-key",
        "word-count",
        aggregates.count_words,
        {**reading("reviews"), "group": True},
        fixed={"group": False},
        near_miss=reading("reviews-sample"),
    ),
    *warm_case(
        "action-loop",
        "country-figures",
        reads.report_countries,
        {**reading("clicks"), "countries": 24, "loop": True},
        fixed={"loop": False},
        near_miss={"countries": 3},
    ),
    *warm_case(
        "recomputation-rdd",
        "click-points",
        reads.describe_clicks,
        {**reading("clicks-csv"), "cache": False},
        fixed={"cache": True},
        near_miss=reading("clicks-csv-sample"),
    ),
    *warm_case(
        "recomputation-mllib",
        "purchase-model",
        learning.train_model,
        {**reading("clicks-week"), "rounds": 14, "cache": False},
        fixed={"cache": True},
        near_miss={**reading("clicks-sample"), "cache": True},
    ),
    *warm_case(
        "recomputation-join",
        "segment-report",
        reads.report_segments,
        {**reading("clicks", "users"), "cache": False},
        # Without the setting the cache keeps 200 partitions, which costs more here than it saves.
        fixed={"cache": True, "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true"},
        near_miss=reading("clicks-tiny", "users"),
    ),
]
