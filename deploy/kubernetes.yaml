# Three nodes on a PostgreSQL that you provide. docs/cluster.md says how to make the secret.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hookpost
spec:
  replicas: 3
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: hookpost
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hookpost
    spec:
      # The pause before SIGTERM, and then up to 30 s for the attempts in flight.
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      # Otherwise the service below becomes HOOKPOST_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: hookpost
      containers:
        - name: hookpost
          # Build the Dockerfile, push it to your registry, and name it here.
          image: hookpost:0.1.0
          envFrom:
            - secretRef:
                name: hookpost
          env:
            - name: HOOKPOST_LOG_FORMAT
              value: json
          ports:
            - name: http
              containerPort: 8070
          # A migration runs before the port opens.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          # Lets the service stop sending here before the port closes. Needs Kubernetes 1.30.
          lifecycle:
            preStop:
              sleep:
                seconds: 5
          resources:
            requests:
              cpu: 500m
              memory: 128Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
apiVersion: v1
kind: Service
metadata:
  name: hookpost
spec:
  selector:
    app.kubernetes.io/name: hookpost
  ports:
    - name: http
      port: 8070
      targetPort: http
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hookpost
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: hookpost
