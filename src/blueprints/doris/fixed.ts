import type { FixedValue } from '../../plan/blueprint.js';
import { contentDigest, STATEFUL_SET } from '../shared/objects.js';
import type { Component, Role } from './model.js';
import type { ClaimTemplate } from './volumes.js';

const BEFORE_LEAVING: Partial<Record<Role, string>> = {
  fe: 'ALTER SYSTEM DROP FOLLOWER (or OBSERVER), or the others may lose their quorum',
  be: 'ALTER SYSTEM DECOMMISSION BACKEND, or the tablets that it holds are lost',
};

/**
 * Compute nodes and brokers hold no data and may be dropped, which a fixed value would forbid. Their claim
 * templates are refused like any other change to an immutable field.
 */
export function fixedValues({ role, name, replicas }: Component, claims: ClaimTemplate[]): FixedValue[] {
  const statement = BEFORE_LEAVING[role];
  if (!statement) return [];
  const after = { ...STATEFUL_SET, name };
  const members = Array.from({ length: replicas }, (_, ordinal) => ({
    name: `${role}-${ordinal}`,
    value: `${name}-${ordinal}`,
    reason: `spec.${role}Spec.replicas must stay above ${ordinal} until ${name}-${ordinal} has left by ${statement}`,
    after,
  }));
  const sizes = claims.map(({ metadata, spec }) => `${metadata.name} ${spec.resources.requests.storage}`);
  const templates = {
    name: `${role}-volumes`,
    value: claims.length > 0 ? `${sizes.join(', ')} (${contentDigest(claims)})` : 'none',
    reason: `spec.${role}Spec.persistentVolumes are a StatefulSet's claim templates, which Kubernetes cannot change`,
    after,
  };
  return [...members, templates];
}
