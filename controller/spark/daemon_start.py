"""The command that runs a cluster's master or worker in the foreground, under any UID."""

# With SPARK_NO_DAEMONIZE, Spark's scripts write no log file, but they still create its folder.
ENVIRONMENT = {"SPARK_NO_DAEMONIZE": "true", "SPARK_LOG_DIR": "/tmp"}

# Hadoop's login fails for a UID without a name. The image's entrypoint supplies one through nss_wrapper,
# but only to drivers and to executor pods.
_NAME_THE_USER = """\
if ! id -un >/dev/null 2>&1; then
  export NSS_WRAPPER_PASSWD=/tmp/spark-passwd NSS_WRAPPER_GROUP=/etc/group
  echo "spark:x:$UID:$GROUPS::/tmp:/bin/false" >$NSS_WRAPPER_PASSWD
  export LD_PRELOAD="libnss_wrapper.so $LD_PRELOAD"
fi
"""
# Only the image's own user can create Spark's default folder, unless the template mounts a volume there.
_CHOOSE_WORK_FOLDER = """\
mkdir -p /opt/spark/work 2>/dev/null
[ -w /opt/spark/work ] || export SPARK_WORKER_DIR="${SPARK_WORKER_DIR:-/tmp/spark-work}"
"""


def master_script() -> str:
    return f"{_NAME_THE_USER}exec /opt/spark/sbin/start-master.sh 2>&1"


def worker_script(master_url: str) -> str:
    return f"{_NAME_THE_USER}{_CHOOSE_WORK_FOLDER}exec /opt/spark/sbin/start-worker.sh {master_url} 2>&1"
