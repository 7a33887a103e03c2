import { shortDigest, z } from '../../plan/blueprint.js';

const REGISTRY = String.raw`(?:[a-zA-Z0-9.-]+|\[[0-9a-fA-F:]+\])(?::\d+)?/`;
const SEGMENT = '[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*';
const REFERENCE = new RegExp(
  String.raw`^(?:${REGISTRY})?${SEGMENT}(?:/${SEGMENT})*(?::(\w[\w.-]{0,127}))?(?:@[a-z0-9]+:([0-9a-f]{32,}))?$`,
);
const DIGEST_LENGTH = 10;

export const imageReference = z
  .string()
  .regex(REFERENCE, 'must be an image such as registry:5000/team/operator:1.2 or operator@sha256:…');

/**
 * The one name of an image's Deployment. The tag is there for people. The digest, of fleet and image in full,
 * keeps apart what cleaning and cutting make alike.
 */
export function deploymentName(fleet: string, image: string): string {
  const [, tag, digest] = REFERENCE.exec(image) ?? [];
  const version = (tag ?? digest?.slice(0, 12) ?? 'latest').toLowerCase().replace(/[^a-z0-9]+/g, '-');
  const stem = `${fleet}-${version}`.slice(0, 63 - DIGEST_LENGTH - 1).replace(/-+$/, '');
  return `${stem}-${shortDigest(`${fleet} ${image}`, DIGEST_LENGTH)}`;
}
