package event

// Amounts maps a resource's name to its quantity, in cores, bytes or pieces.
type Amounts map[string]float64

// Pod is an unfinished pod, with its resources as the scheduler counts them.
type Pod struct {
	Namespace string  `json:"namespace"`
	Name      string  `json:"name"`
	Node      string  `json:"node,omitempty"`
	Requests  Amounts `json:"requests,omitempty"`
	Limits    Amounts `json:"limits,omitempty"`
	// Claims are the PersistentVolumeClaims that it mounts.
	Claims []string `json:"claims,omitempty"`
}

// Node is a node of a service cluster.
type Node struct {
	Name         string  `json:"name"`
	Ready        bool    `json:"ready,omitempty"`
	Pool         string  `json:"pool,omitempty"`
	Zone         string  `json:"zone,omitempty"`
	InstanceType string  `json:"instance_type,omitempty"`
	Arch         string  `json:"arch,omitempty"`
	CapacityType string  `json:"capacity_type,omitempty"`
	Allocatable  Amounts `json:"allocatable,omitempty"`
}

// Namespace ties a service cluster's namespace to a logical cluster.
type Namespace struct {
	Name string `json:"name"`
	// Cluster is empty where no single workspace is certain to own it.
	Cluster string `json:"cluster,omitempty"`
}

// Inventory updates what is known of one kind of object in a service cluster.
type Inventory[T Pod | Node | Namespace] struct {
	Service string `json:"service"`
	// Whole says that Items replace all that was known.
	Whole bool `json:"whole,omitempty"`
	// Namespace is set if only that one is watched.
	Namespace string `json:"namespace,omitempty"`
	Items     []T    `json:"items,omitempty"`
	// Removed holds the keys of items that are gone.
	Removed []string `json:"removed,omitempty"`
}

// Key identifies the pod in its cluster.
func (p Pod) Key() string { return p.Namespace + "/" + p.Name }

// Key identifies the node in its cluster.
func (n Node) Key() string { return n.Name }

// Key identifies the namespace in its cluster.
func (n Namespace) Key() string { return n.Name }

func (Inventory[T]) event() {}
