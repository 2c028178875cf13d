# One run on a cluster of its own, which ends with it. It needs what raycluster.yaml needs.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: huddle-train
spec:
  # After a failure, even the head's, the operator starts anew, and --resume carries the run on.
  entrypoint: huddle train traffic_junction --out /shared/runs/traffic_junction --resume
  backoffLimit: 2
  shutdownAfterJobFinishes: true
  runtimeEnvYAML: |
    env_vars:
      RAY_JOB_STOP_WAIT_TIME_S: "120"
  rayClusterSpec:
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
