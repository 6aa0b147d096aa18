apiVersion: v2
name: exhibit
description: Evidence about production and CI that AI assistants can cite
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
