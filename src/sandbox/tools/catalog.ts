/** As Go names them: `linux` or `darwin`, `amd64` or `arm64`. */
export interface Platform {
  os: string;
  arch: string;
}

export interface Release {
  url: string;
  /** A file in the format of `sha256sum`, or one bare digest. */
  checksums: string;
  /** The program's path in the download, if that is a gzipped tar archive. */
  member?: string;
}

export interface Tool {
  /** On conda-forge. */
  package: string;
  version: string;
  /** The name of its executable, if that is not the tool's own. */
  program?: string;
  /** Wanted in exactly this version, so never taken from PATH. */
  isExact?: true;
  /** Its makers' own build, if they publish one for the platform. */
  release(platform: Platform): Release | undefined;
}

const [KUBERNETES, ETCD, TEMPORAL, HELM, HELMFILE, COMPOSE] = ['1.34.3', '3.4.16', '1.7.0', '4.2.0', '1.5.2', '5.5.1'];
const HELM_3 = '3.19.0';
const NODE_LTS = '26.10.0';
const PROMETHEUS = '2.34.0';
const SOPS = '3.13.1';

const github = (repository: string, version: string, file: string): string =>
  `https://github.com/${repository}/releases/download/v${version}/${file}`;

function kubernetes(program: string, part: 'server' | 'node' | 'client'): Tool {
  return {
    package: `kubernetes-${part}`,
    version: KUBERNETES,
    release({ os, arch }) {
      const url = `https://dl.k8s.io/release/v${KUBERNETES}/bin/${os}/${arch}/${program}`;
      return os === 'linux' || part === 'client' ? { url, checksums: `${url}.sha256` } : undefined;
    },
  };
}

function etcd(program: string): Tool {
  return {
    package: 'etcd',
    version: ETCD,
    release({ os, arch }) {
      if (os !== 'linux') return undefined;
      const folder = `etcd-v${ETCD}-linux-${arch}`;
      return {
        url: github('etcd-io/etcd', ETCD, `${folder}.tar.gz`),
        checksums: github('etcd-io/etcd', ETCD, 'SHA256SUMS'),
        member: `${folder}/${program}`,
      };
    },
  };
}

function helm(version: string): Tool {
  return {
    package: 'kubernetes-helm',
    version,
    release({ os, arch }) {
      const url = `https://get.helm.sh/helm-v${version}-${os}-${arch}.tar.gz`;
      return { url, checksums: `${url}.sha256sum`, member: `${os}-${arch}/helm` };
    },
  };
}

export const TOOLS = {
  temporal: {
    package: 'temporalio-cli',
    version: TEMPORAL,
    release: ({ os, arch }) => ({
      url: github('temporalio/cli', TEMPORAL, `temporal_cli_${TEMPORAL}_${os}_${arch}.tar.gz`),
      checksums: github('temporalio/cli', TEMPORAL, 'checksums.txt'),
      member: 'temporal',
    }),
  },
  etcd: etcd('etcd'),
  etcdctl: etcd('etcdctl'),
  'kube-apiserver': kubernetes('kube-apiserver', 'server'),
  'kube-controller-manager': kubernetes('kube-controller-manager', 'server'),
  'kube-scheduler': kubernetes('kube-scheduler', 'server'),
  kubelet: kubernetes('kubelet', 'node'),
  kubectl: kubernetes('kubectl', 'client'),
  helm: helm(HELM),
  helm3: { ...helm(HELM_3), program: 'helm', isExact: true },
  helmfile: {
    package: 'helmfile',
    version: HELMFILE,
    release: ({ os, arch }) => ({
      url: github('helmfile/helmfile', HELMFILE, `helmfile_${HELMFILE}_${os}_${arch}.tar.gz`),
      checksums: github('helmfile/helmfile', HELMFILE, `helmfile_${HELMFILE}_checksums.txt`),
      member: 'helmfile',
    }),
  },
  'docker-compose': {
    package: 'docker-compose',
    version: COMPOSE,
    release({ os, arch }) {
      const machine = { amd64: 'x86_64', arm64: 'aarch64' }[arch] ?? arch;
      const url = github('docker/compose', COMPOSE, `docker-compose-${os}-${machine}`);
      return { url, checksums: `${url}.sha256` };
    },
  },
  prometheus: {
    package: 'prometheus',
    version: PROMETHEUS,
    release({ os, arch }) {
      const folder = `prometheus-${PROMETHEUS}.${os}-${arch}`;
      return {
        url: github('prometheus/prometheus', PROMETHEUS, `${folder}.tar.gz`),
        checksums: github('prometheus/prometheus', PROMETHEUS, 'sha256sums.txt'),
        member: `${folder}/prometheus`,
      };
    },
  },
  actionlint: { package: 'actionlint', version: '1.7.12', release: () => undefined },
  coredns: { package: 'coredns', version: '1.8.4', release: () => undefined },
  'valkey-server': { package: 'valkey-server', version: '9.1.0', release: () => undefined },
  sops: {
    package: 'go-sops',
    version: SOPS,
    release: ({ os, arch }) => ({
      url: github('getsops/sops', SOPS, `sops-v${SOPS}.${os}.${arch}`),
      checksums: github('getsops/sops', SOPS, `sops-v${SOPS}.checksums.txt`),
    }),
  },
  node: {
    package: 'nodejs',
    version: NODE_LTS,
    isExact: true,
    release({ os, arch }) {
      const [base, folder] = [
        `https://nodejs.org/dist/v${NODE_LTS}`,
        `node-v${NODE_LTS}-${os}-${arch.replace('amd', 'x')}`,
      ];
      return { url: `${base}/${folder}.tar.gz`, checksums: `${base}/SHASUMS256.txt`, member: `${folder}/bin/node` };
    },
  },
} satisfies Record<string, Tool>;

export type ToolName = keyof typeof TOOLS;

export const THIS_PLATFORM: Platform = { os: process.platform, arch: process.arch === 'x64' ? 'amd64' : process.arch };
