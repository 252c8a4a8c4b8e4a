package kube

// ClusterAnnotation names an object's logical cluster, on a server whose lists span several.
const ClusterAnnotation = "kcp.io/cluster"

// Meta is the part of an object's metadata that is used.
type Meta struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// Object is embedded in the types that are read from an API.
type Object struct {
	Metadata Meta `json:"metadata"`
}

// Key identifies the object among those of its resource, in any logical cluster.
func (o Object) Key() string {
	return o.Metadata.Annotations[ClusterAnnotation] + "|" + o.Metadata.Namespace + "/" + o.Metadata.Name
}
