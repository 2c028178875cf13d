# A standing cluster for `huddle submit`. It needs the KubeRay operator, storage.yaml, and the two images
# under the names by which your cluster pulls them. The operator keeps the token in the Secret `huddle`.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: huddle
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      num-cpus: "0"  # the head keeps its cores for the drivers
    template:
      spec:
        securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
        containers:
          - name: head
            image: huddle:cpu
            resources:
              limits: {cpu: "2", memory: 8Gi}
            envFrom:
              - secretRef: {name: huddle-wandb, optional: true}
            volumeMounts:
              - {name: shared, mountPath: /shared}
        volumes:
          - name: shared
            persistentVolumeClaim: {claimName: huddle-shared}
  workerGroupSpecs:
    - groupName: learners
      replicas: 1
      minReplicas: 1
      maxReplicas: 4
      rayStartParams:
        resources: '"{\"huddle_learner\": 1}"'
      template:
        spec:
          securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: learner
              image: huddle:cuda
              resources:
                limits: {cpu: "4", memory: 24Gi, nvidia.com/gpu: "1"}
              envFrom:
                - secretRef: {name: huddle-wandb, optional: true}
              volumeMounts:
                - {name: shared, mountPath: /shared}
          volumes:
            - name: shared
              persistentVolumeClaim: {claimName: huddle-shared}
    - groupName: runners
      replicas: 2
      minReplicas: 1
      maxReplicas: 32
      rayStartParams:
        resources: '"{\"huddle_runner\": 1}"'
      template:
        spec:
          securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
          containers:
            - name: runner
              image: huddle:cpu
              resources:
                limits: {cpu: "8", memory: 16Gi}
              envFrom:
                - secretRef: {name: huddle-wandb, optional: true}
              volumeMounts:
                - {name: shared, mountPath: /shared}
          volumes:
            - name: shared
              persistentVolumeClaim: {claimName: huddle-shared}
