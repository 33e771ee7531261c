package testbed

import (
	"context"
	"net"
	"strconv"
	"strings"
)

// Cluster is a running Redis Cluster of three shards, quick to fail over.
type Cluster struct {
	// Nodes has the three first primaries, which own equal thirds of the slots, then their replicas.
	Nodes []*Redis
}

// StartCluster starts an empty cluster, and returns once every node agrees that it is whole.
func StartCluster(t T, replicasPerShard int) *Cluster {
	t.Helper()
	const shards, slots = 3, 16384
	ctx, c := context.Background(), &Cluster{}
	for i := range shards * (1 + replicasPerShard) {
		node := StartRedis(t, "--cluster-enabled", "yes", "--cluster-node-timeout", "1500",
			"--cluster-require-full-coverage", "no", "--repl-diskless-sync-delay", "0")
		Must(t, node.Client.Do(ctx, "cluster", "set-config-epoch", i+1).Err())
		if i < shards {
			Must(t, node.Client.ClusterAddSlotsRange(ctx, i*slots/shards, (i+1)*slots/shards-1).Err())
		}
		host, port, _ := net.SplitHostPort(node.Addr)
		for _, other := range c.Nodes {
			Must(t, other.Client.ClusterMeet(ctx, host, port).Err())
		}
		c.Nodes = append(c.Nodes, node)
	}
	for i, replica := range c.Nodes[shards:] {
		primary := c.Nodes[i%shards].NodeID()
		Eventually(t, "a replica to meet its primary", func() bool { return replica.Client.ClusterReplicate(ctx, primary).Err() == nil })
	}
	for i, node := range c.Nodes {
		Eventually(t, "the cluster to form", func() bool {
			return strings.Contains(node.Client.ClusterInfo(ctx).Val(), "cluster_state:ok") &&
				strings.Count(node.Client.ClusterNodes(ctx).Val(), "slave") == shards*replicasPerShard &&
				(i < shards || node.inSync())
		})
	}
	return c
}

// URL names one node, as users would.
func (c *Cluster) URL() string { return c.Nodes[0].URL() }

// NodeID returns the server's id in its cluster.
func (r *Redis) NodeID() string {
	id, err := r.Client.Do(context.Background(), "cluster", "myid").Text()
	Must(r.t, err)
	return id
}

// MoveSlot moves a slot and its keys, by the same steps as redis-cli's reshard.
func (c *Cluster) MoveSlot(slot int, from, to *Redis) {
	t, ctx := from.t, context.Background()
	t.Helper()
	host, port, _ := net.SplitHostPort(to.Addr)
	Must(t, to.Client.Do(ctx, "cluster", "setslot", slot, "importing", from.NodeID()).Err())
	Must(t, from.Client.Do(ctx, "cluster", "setslot", slot, "migrating", to.NodeID()).Err())
	for from.Client.ClusterCountKeysInSlot(ctx, slot).Val() > 0 {
		for _, key := range from.Client.ClusterGetKeysInSlot(ctx, slot, 100).Val() {
			Must(t, from.Client.Migrate(ctx, host, port, key, 0, Patience).Err())
		}
	}
	for _, node := range append([]*Redis{to, from}, c.Nodes...) {
		Must(t, node.Client.Do(ctx, "cluster", "setslot", slot, "node", to.NodeID()).Err())
	}
}

func (r *Redis) inSync() bool {
	return strings.Contains(r.Client.Info(context.Background(), "replication").Val(), "master_link_status:up")
}

// CatchUp returns once a replica has all that its primary has now.
func (r *Redis) CatchUp(primary *Redis) {
	offset := func(of *Redis) int {
		_, rest, _ := strings.Cut(of.Client.Info(context.Background(), "replication").Val(), "master_repl_offset:")
		digits, _, _ := strings.Cut(rest, "\r")
		n, err := strconv.Atoi(digits)
		Must(r.t, err)
		return n
	}
	target := offset(primary)
	Eventually(r.t, "a replica to catch up", func() bool { return offset(r) >= target })
}
