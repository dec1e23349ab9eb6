# Two workers on one run. Supply an image that has cnnkit, and a ReadWriteMany volume with the photos.
apiVersion: v1
kind: Service
metadata: {name: cnnkit}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {job-name: cnnkit}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: cnnkit-workers-only}
spec:
  podSelector: {matchLabels: {job-name: cnnkit}}
  ingress:
    - from: [{podSelector: {matchLabels: {job-name: cnnkit}}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: cnnkit}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      subdomain: cnnkit
      restartPolicy: OnFailure
      containers:
        - name: worker
          image: your-image-with-cnnkit
          command: [cnnkit, train, alexnet, /shared/photos, --out, /shared/runs/photos]
          env:
            - name: INDEX
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
            - name: TF_CONFIG
              value: >-
                {"cluster": {"worker": ["cnnkit-0.cnnkit:2222", "cnnkit-1.cnnkit:2222"]},
                "task": {"type": "worker", "index": $(INDEX)}}
          volumeMounts: [{name: shared, mountPath: /shared}]
      volumes:
        - name: shared
          persistentVolumeClaim: {claimName: shared}
