"""Prints, as JSON, what DuckDB and pyarrow make of a capture's unzipped tables."""

import json
import os
import sys
import zipfile

import duckdb
import pyarrow.compute
import pyarrow.parquet

capture, folder = sys.argv[1:]
zipfile.ZipFile(capture).extractall(folder)
os.chdir(folder)
for table in json.load(open("manifest.json"))["tables"]:
    duckdb.sql(f"CREATE VIEW {table} AS FROM '{table}/*.parquet'")

SHADERS = """
    SELECT s.stage || ':' || s.id, [count(*), sum(e.gpu_time_ns)]
    FROM ergs e JOIN program_shaders p USING (program) JOIN shaders s ON s.id = p.shader GROUP BY ALL
"""
FRAMES = """
    SELECT sum(p.duration_ns) FROM frames f
    JOIN passes p ON p.id >= f.first_pass AND p.id < f.first_pass + f.pass_count AND p.parent IS NULL
    GROUP BY f.id ORDER BY f.id
"""
PASSES = """
    WITH RECURSIVE paths AS (
        SELECT id, NULL::TEXT AS path FROM passes WHERE parent IS NULL
        UNION ALL SELECT p.id, concat_ws('/', paths.path, p.name) FROM passes p JOIN paths ON p.parent = paths.id
    )
    SELECT path, [sum(erg_count), sum(duration_ns)] FROM paths JOIN passes USING (id) WHERE path NOT NULL GROUP BY ALL
"""
totals = {
    "ergs": duckdb.sql("SELECT count(*) FROM ergs").fetchone()[0],
    "gpu_time_ns": duckdb.sql("SELECT sum(gpu_time_ns) FROM ergs").fetchone()[0],
    "duration_sum_ns": pyarrow.compute.sum(pyarrow.parquet.read_table("ergs")["duration_ns"]).as_py(),
    "shaders": dict(duckdb.sql(SHADERS).fetchall()),
    "frames": [row[0] for row in duckdb.sql(FRAMES).fetchall()],
    "passes": dict(duckdb.sql(PASSES).fetchall()),
}
print(json.dumps(totals))
