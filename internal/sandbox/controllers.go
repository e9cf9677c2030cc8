package sandbox

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/scale"
	"k8s.io/controller-manager/pkg/informerfactory"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/controller/clusterroleaggregation"
	"k8s.io/kubernetes/pkg/controller/deployment"
	"k8s.io/kubernetes/pkg/controller/disruption"
	"k8s.io/kubernetes/pkg/controller/garbagecollector"
	"k8s.io/kubernetes/pkg/controller/job"
	"k8s.io/kubernetes/pkg/controller/replicaset"
	"k8s.io/kubernetes/pkg/controller/resourceclaim"
	"k8s.io/kubernetes/pkg/controller/statefulset"
	"k8s.io/kubernetes/pkg/controller/volume/persistentvolume"
)

const controllerWorkers = 4

// startControllers runs those of kube-controller-manager's controllers that
// make pods, replace them, and give them volumes, claims and budgets, and the one that fills the roles view, edit and admin.
func (s *Sandbox) startControllers() error {
	config := rest.CopyConfig(s.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	metadataClient, err := metadata.NewForConfig(s.Config)
	if err != nil {
		return err
	}
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(client.Discovery()))
	scales, err := scale.NewForConfig(rest.CopyConfig(s.Config), mapper, dynamic.LegacyAPIPathResolverFunc, scale.NewDiscoveryScaleKindResolver(client.Discovery()))
	if err != nil {
		return err
	}
	ctx, group := s.background()
	factory, started := informers.NewSharedInformerFactory(client, 0), make(chan struct{})
	core, apps, resources := factory.Core().V1(), factory.Apps().V1(), factory.Resource().V1()
	pods := core.Pods()

	replicaSets := replicaset.NewReplicaSetController(ctx, apps.ReplicaSets(), pods, client, replicaset.BurstReplicas)
	statefulSets := statefulset.NewStatefulSetController(ctx, pods, apps.StatefulSets(), core.PersistentVolumeClaims(), apps.ControllerRevisions(), client)
	budgets := disruption.NewDisruptionController(ctx, pods, factory.Policy().V1().PodDisruptionBudgets(), core.ReplicationControllers(),
		apps.ReplicaSets(), apps.Deployments(), apps.StatefulSets(), client, mapper, scales, client.Discovery())
	deployments, err1 := deployment.NewDeploymentController(ctx, apps.Deployments(), apps.ReplicaSets(), pods, client)
	jobs, err2 := job.NewController(ctx, client, pods, factory.Batch().V1().Jobs(), nil, nil)
	claims, err3 := resourceclaim.NewController(klog.Background(), client, pods, factory.Scheduling().V1beta1().PodGroups(),
		resources.ResourceClaims(), resources.ResourceClaimTemplates())
	volumes, err4 := persistentvolume.NewController(ctx, persistentvolume.ControllerParameters{
		KubeClient: client, SyncPeriod: time.Second, VolumeInformer: core.PersistentVolumes(), ClaimInformer: core.PersistentVolumeClaims(),
		ClassInformer: factory.Storage().V1().StorageClasses(), PodInformer: pods, NodeInformer: core.Nodes(), EnableDynamicProvisioning: true,
	})
	collector, err5 := garbagecollector.NewGarbageCollector(ctx, client, metadataClient, mapper, garbagecollector.DefaultIgnoredResources(),
		informerfactory.NewInformerFactory(factory, metadatainformer.NewSharedInformerFactory(metadataClient, 0)), started)
	kubelets, err6 := newKubelets(client, pods, core.Nodes())
	if err := errors.Join(err1, err2, err3, err4, err5, err6); err != nil {
		return err
	}
	roles := clusterroleaggregation.NewClusterRoleAggregation(factory.Rbac().V1().ClusterRoles(), client.RbacV1())
	factory.Start(ctx.Done())
	close(started)

	for _, run := range []func(context.Context, int){replicaSets.Run, statefulSets.Run, budgets.Run, deployments.Run, jobs.Run, claims.Run, roles.Run, kubelets.run} {
		group.Go(func() { run(ctx, controllerWorkers) })
	}
	const resync = 30 * time.Second
	group.Go(func() { volumes.Run(ctx) })
	group.Go(func() { collector.Run(ctx, controllerWorkers, resync) })
	group.Go(func() { collector.Sync(ctx, kubernetes.NewForConfigOrDie(s.Config).Discovery(), resync) })
	return nil
}
