# Two gateways that share a Redis. See docs/deployment.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: askonce
spec:
  replicas: 2
  selector:
    matchLabels: {app: askonce}
  template:
    metadata:
      labels: {app: askonce}
    spec:
      # 5 s for the Service to stop sending requests, and up to 25 s to finish the open ones.
      terminationGracePeriodSeconds: 35
      automountServiceAccountToken: false
      containers:
        - name: askonce
          image: registry.example.com/askonce:1 # built from the Dockerfile
          ports:
            - {name: http, containerPort: 8787}
          env:
            - {name: ASKONCE_UPSTREAM, value: "https://api.openai.com/v1"}
            - name: ASKONCE_STORE
              valueFrom:
                secretKeyRef: {name: askonce, key: store}
            - name: ASKONCE_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: askonce, key: admin-token}
          # The port opens once the model is loaded.
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: askonce
spec:
  selector: {app: askonce}
  ports:
    - {name: http, port: 8787, targetPort: http}
