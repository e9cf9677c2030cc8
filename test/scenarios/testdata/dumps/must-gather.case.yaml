# An OpenShift must-gather has etcd's and Prometheus's JSON beside the objects, and holds a running pod twice. That pod counts once: one pod
# fits n2, and one waits.
# args: -f {dir}/must-gather
# expect: node("fits") == "n2" and pending("waits") == 1
# expect: placed() == 1 and pending() == 1 and evicted() == 0
# expect: near([q for q in plan["queues"] if q["name"] == "default"][0]["allocated"]["gpu"], 5)
{apiVersion: v1, kind: Namespace, metadata: {name: ml}}
