import type { Workload } from '../../model/kinds.ts';
import { keyOf } from '../../model/objects.ts';
import type { Container } from '../../model/pod-spec.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { chartOf, compareVersions, type Image, parseImage, versionNumbers } from '../../model/versions.ts';
import { templateOf, workloadsOf } from '../../model/workloads.ts';
import { standingOf } from '../ownership/owners.ts';
import type { ChartFacts, Plan } from './delivery.ts';

const VERSION_LABEL = 'app.kubernetes.io/version';
const NEARBY_MINORS = 3;

export interface ImageSkew extends Image {
  image: string;
  appVersion: string;
  /** Negative where the tag is the older. */
  order: number;
  /** The two may not count the same thing, as when a chart's app version is that of another of its programs. */
  doubtful: boolean;
}

function containersOf(workload: Workload): Container[] {
  return templateOf(workload).spec?.containers ?? [];
}

function runsVersion(workload: Workload, version: string): boolean {
  return containersOf(workload).some(({ image = '' }) => compareVersions(parseImage(image).tag, version) === 0);
}

function appVersionOfChart(snapshot: Snapshot, workload: Workload, charts: readonly ChartFacts[]): string | undefined {
  const installed = standingOf(snapshot, workload).release?.current?.chart;
  const known = installed ? [installed] : charts;
  const label = chartOf(workload);
  // Without a label it may come from a subchart, which is among the reasons to trust this version less.
  const chart = label ? known.find(({ name }) => name === label.name) : known.length === 1 ? known[0] : undefined;
  return chart?.appVersion;
}

/** How a workload's image differs from the app version of its chart. `serves` picks the container that serves. */
export function imageSkewOf(
  snapshot: Snapshot,
  workload: Workload,
  { charts = [], serves }: { charts?: readonly ChartFacts[]; serves?: (container: Container) => boolean } = {},
): ImageSkew | undefined {
  const labelled = workload.metadata.labels?.[VERSION_LABEL] ?? templateOf(workload).metadata?.labels?.[VERSION_LABEL];
  const appVersion = labelled ?? appVersionOfChart(snapshot, workload, charts);
  const containers = containersOf(workload);
  const { image = '' } = (serves && containers.find(serves)) ?? containers[0] ?? {};
  const parsed = parseImage(image);
  const order = compareVersions(parsed.tag, appVersion);
  if (!appVersion || !order || runsVersion(workload, appVersion)) return undefined;

  const [tagMajor = 0, tagMinor = 0] = versionNumbers(parsed.tag) ?? [];
  const [major = 0, minor = 0] = versionNumbers(appVersion) ?? [];
  const isNear = tagMajor === major && Math.abs(tagMinor - minor) <= NEARBY_MINORS;
  const isOtherProgram = workloadsOf(snapshot, workload.metadata.namespace).some((other) =>
    runsVersion(other, appVersion),
  );
  const isSameLine = labelled !== undefined && Math.abs(tagMajor - major) <= 1 && !isOtherProgram;
  return { ...parsed, image, appVersion, order, doubtful: !isNear && !isSameLine };
}

/** The images of a container whose tag a planned upgrade changes while its digest stays. */
export function retaggedIn(plan: Plan | undefined, workload: Workload): { before: Image; after: Image } | undefined {
  const previous = plan?.previous.manifests.find(({ object }) => keyOf(object) === keyOf(workload))?.object;
  const imagesOf = (of: Workload): Image[] => containersOf(of).map(({ image = '' }) => parseImage(image));
  for (const before of previous ? imagesOf(previous) : []) {
    const after = imagesOf(workload).find(({ digest }) => digest && digest === before.digest);
    if (after && compareVersions(before.tag, after.tag)) return { before, after };
  }
  return undefined;
}
