# The words that expectations may use. A pod is named by a glob over its name,
# without the namespace. Functions over several pods return sorted lists.
plan = json.decode(text)

def rows(section, pods):
    return [row for row in plan[section] if glob(pods, row["pod"].split("/")[1])]

def one(section, pod, field):
    return rows(section, pod)[0].get(field)

def distinct(values):
    return sorted({value: True for value in values})

def placed(pods = "*"): return len(rows("placements", pods))
def pending(pods = "*"): return len(rows("pending", pods))
def evicted(pods = "*"): return len(rows("evictions", pods))
def victims(): return [row["pod"].split("/")[1] for row in plan["evictions"]]
def nodes(pods = "*"): return distinct([row["node"] for row in rows("placements", pods)])
def node(pod): return one("placements", pod, "node")
def gpus(pod): return one("placements", pod, "gpus")
def waits(pod): return one("placements", pod, "afterEvictions")
def reason(pod): return one("pending", pod, "reason")
def message(pod): return one("pending", pod, "message")
def more_nodes_help(pod): return one("pending", pod, "moreNodesHelp")
def evicted_why(pods): return distinct([row["reason"] for row in rows("evictions", pods)])
def moved_to(pod): return one("evictions", pod, "to")
def reserved(): return distinct([name for r in plan["reservations"] for name in r["nodes"]])
def warning(object): return " ".join([w["message"] for w in plan["warnings"] if object in w["object"]])
def near(a, b): return abs(a - b) <= 0.01
def queue(name): return [q for q in plan["queues"] if q["name"] == name][0]
def fair_share(name): return queue(name)["fairShare"]["gpu"]
def allocated(name): return queue(name)["allocated"]["gpu"]
def warned(object): return warning(object) != ""
def watts(): return plan["power"]["watts"]
def score(name, policy): return [c for c in json.decode(explained)["candidates"] if c["node"] == name][0]["scores"][policy]
def numa(pod): return one("placements", pod, "numa")
def fits(name): return [c for c in json.decode(explained)["candidates"] if c["node"] == name][0]["fits"]
def backup(pod): return one("placements", pod, "backup")
def pair(pod): return sorted([node(pod), backup(pod)])
def placeholder_mib(name = "*"):
    total = 0
    for p in plan["placeholders"]:
        total += p["memoryBytes"] if glob(name, p["node"]) else 0
    return total / 1048576
def covered_on(pod): return [p["node"] for p in plan["placeholders"] if [c for c in p["covers"] if glob(pod, c.split("/")[1])]]
