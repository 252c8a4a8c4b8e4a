package kcp

import (
	"context"
	"net/url"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

const schemasPath = "/apis/apis.kcp.io/v1alpha1/apiresourceschemas"

// StoredSchema reads an APIResourceSchema, and returns the OpenAPI schema of its storage version.
func (k *KCP) StoredSchema(ctx context.Context, workspace, name string) (gjson.Result, error) {
	answer, err := kube.Collection{Endpoint: k.Workspace(url.PathEscape(workspace)), Path: schemasPath}.Get(ctx, name)
	if err != nil {
		return gjson.Result{}, err
	}
	return answer.Objects[0].Get("spec.versions.#(storage==true).schema"), nil
}
