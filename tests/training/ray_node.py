"""A Ray node on loopback, until its input closes: `ray_node.py TEMP_FOLDER PORT [head]`."""

import os
import sys

os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}

from ray._private.node import Node
from ray._private.parameter import RayParams

# Even with the dashboard and usage statistics off, this server would ask for cloud metadata.
Node.start_api_server = lambda *args, **kwargs: None

folder, port, *head = sys.argv[1:]
role = (
    {
        "gcs_server_port": int(port),
        "_system_config": {"health_check_period_ms": 500, "health_check_initial_delay_ms": 0},
    }
    if head
    else {"gcs_address": f"127.0.0.1:{port}"}
)
options = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 10**8, "temp_dir": folder}
params = RayParams(node_ip_address="127.0.0.1", include_dashboard=False, no_monitor=True, **options, **role)
node = Node(params, head=bool(head))
print("ready", flush=True)
sys.stdin.read()
