package objects

// YuniKornQueues is the key of YuniKorn's ConfigMap that has its queues.
const YuniKornQueues = "queues.yaml"

// YuniKornConfig names that ConfigMap. One in another namespace could be a tenant's.
func YuniKornConfig() Ref { return Checkpoint.Ref("yunikorn", "yunikorn-configs") }
