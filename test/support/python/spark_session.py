"""One local Spark for the whole test run. Its JVM ends when this process does."""

import atexit
import os
import shutil
import sys
import tempfile
import warnings
from functools import cache
from pathlib import Path

from pyspark.sql import SparkSession

# Without an appender, Spark would fall back on its own settings.
NO_LOG = """
appender.none.type = Null
appender.none.name = none
rootLogger.level = off
rootLogger.appenderRef.none.ref = none
"""


@cache
def start() -> SparkSession:
    scratch = tempfile.mkdtemp(prefix="ex_arrow_spark_")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    Path(scratch, "log4j2.properties").write_text(NO_LOG)
    for name in ["SPARK_HOME", "SPARK_REMOTE", "HADOOP_CONF_DIR"]:
        os.environ.pop(name, None)
    os.environ |= {
        "SPARK_CONF_DIR": scratch,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }
    # The jobs are tiny, so the optimising compiler would only take cores from other tests.
    java = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Duser.timezone=UTC"
    settings = {
        "spark.master": "local[1]",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": f"{java} -Djava.io.tmpdir={scratch}",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": f"{scratch}/warehouse",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    return SparkSession.builder.config(map=settings).getOrCreate()


def session(settings: dict[str, str]) -> SparkSession:
    """A session with its own SQL settings, so that no test sees those of another."""
    spark = start().newSession()
    for name, value in settings.items():
        spark.conf.set(name, value)
    return spark
