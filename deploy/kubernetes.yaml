# Runs three Hookpost nodes on a PostgreSQL database that you provide.
# docs/installing.md explains how to create the secret.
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
      # Covers the preStop sleep, and then up to 30 s for attempts in progress to finish.
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      # Otherwise Kubernetes sets HOOKPOST_* variables for the Service below, which look like settings.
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
          # Build the Dockerfile, push it to your registry, and put its name here.
          image: hookpost:0.2.0
          envFrom:
            - secretRef:
                name: hookpost
          env:
            - name: HOOKPOST_LOG_FORMAT
              value: json
            # Sources accept only HTTPS, which an Ingress or a Gateway terminates. These are the
            # usual networks of pods and nodes. Narrow the list to your proxy's network if you can,
            # because anyone in it can claim to have used HTTPS, and to have another address.
            - name: HOOKPOST_TRUSTED_PROXY
              value: 127.0.0.0/8,10.0.0.0/8,100.64.0.0/10,172.16.0.0/12,192.168.0.0/16,fc00::/7
          ports:
            - name: http
              containerPort: 8070
          # Allows five minutes for a database migration, which runs before the port opens.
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
          # Gives the Service time to stop routing to this pod before the port closes.
          # The sleep action needs Kubernetes 1.30 or later.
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
