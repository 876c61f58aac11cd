apiVersion: v2
name: railcheck
description: Tests the RDMA fabric of a GPU cluster and names the cables to repair
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
keywords: [rdma, roce, monitoring]
