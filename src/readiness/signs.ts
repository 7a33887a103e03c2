import { isMapping, type KubeObject } from '../protocol/objects.js';
import { because, behind, conditionsIn, statusOf, type Condition } from './status.js';

/** What a status says of an object's health, in a form that many controllers share. */
export interface Sign {
  isGood: boolean;
  message: string;
}

/** Conditions that speak of the whole object, so that they count even against `Ready`. */
const WHOLE = /^(Ready|Available|Healthy|Synced|Accepted|Programmed|ResolvedRefs|Installed|Admitted|Valid|Reconciled)$/;
const WHOLE_IS_BAD = /^(Degraded|NotReady|Unhealthy|Invalid)$/;

/** Conditions that may speak of an optional part. They count unless the object says that it is ready. */
const PART =
  /(Ready|Available|Healthy|Synced|Synchronized|Accepted|Valid|Applied|Deployed|Installed|Reconciled|Established|Configured|Initialized|Provisioned|Succeeded|Success|Successful|UpToDate|Completed?|Compliant)$/;
const PART_IS_BAD =
  /^(Failed|Invalid|Partially)|(Degraded|NotReady|Unhealthy|Invalid|Error|ErrorOccurred|Failed|Failure|Conflicted|Unavailable)$/;
const IS_DONE = /^Completed?$/;
const IS_BUSY =
  /^(\w*Progressing|In-?[Pp]rogress|Pending|Waiting|Creating|Updating|Upgrading|Provisioning|Initializing)$/;
const NEGATED = /^(No|Not|Non)(?!Ready)[A-Z]/;
/** That a newer version is available is no sign of health. */
const OFFER = /(Update|Upgrade|Version)s?Available$/;
const BAD_REASON = /Fail|Error|Invalid|Abort|DeadlineExceeded/;
/** As in a Deployment, `Progressing` may stay true after the work is done. */
const DONE_REASON = /Available|Complete|Succe|Finished|Reconciled/;

/** Where the Gateway API and OpenShift keep conditions, once for each thing that the object is attached to. */
const ATTACHMENTS = ['parents', 'ancestors', 'listeners', 'ingress'];

const STATE_FIELD = /^(?!last|previous|desired|target).*(phase|state|status|health|result)$/i;
const words = (list: string): RegExp => new RegExp(`\\b(${list.trim().replace(/\s+/g, '|')})\\b`);
const BAD_WORD = words(`
  fail(ed|ure|ing)? err(or|ored)? degraded invalid unhealthy unavailable unreachable abort(ed)? cancell?ed rejected red
  crash(ed)? broken unable not.(ready|found) unknown inconclusive`);
const BUSY_WORD = words(`
  pending new queued waiting progress(ing)? creating updating upgrading installing provisioning initiali[sz]ing starting
  restarting stopping scaling reconciling deploying applying migrating restoring preparing building processing
  configuring bootstrapping rolling deleting terminating yellow`);
const GOOD_WORD = words(`
  ready running healthy active available succeeded success(ful)? completed? deployed installed provisioned bound
  established accepted reconciled synced operational green ok`);

const isText = (value: unknown): value is string => typeof value === 'string' && value !== '';

/** `saysReady` is whether the object's own `Ready` condition is true. */
export function signsOf(object: KubeObject, saysReady: boolean): Sign[] {
  const status = statusOf(object);
  const nested = Object.entries(saysReady ? {} : status).filter(([field]) => STATE_FIELD.test(field));
  const attachments = ATTACHMENTS.flatMap((field) => [status[field]].flat());
  const conditions = [status, ...attachments, ...nested.map(([, part]) => part)].flatMap(conditionsIn);
  const signs = [
    ...inConditions(object, conditions, saysReady),
    ...Object.entries(status).map(([field, value]) => inState(field, value, status)),
    ...nested.flatMap(([name, part]) =>
      isMapping(part)
        ? ['phase', 'state', 'status'].map((field) => inState(`${name}.${field}`, part[field], part))
        : [],
    ),
    ...(saysReady ? [] : [inError(status), inReplicas(object)]),
  ];
  return signs.filter((sign) => sign !== undefined);
}

/** Conditions of an earlier generation are left out once one is of the present, and are waited out until then. */
function inConditions(object: KubeObject, conditions: Condition[], saysReady: boolean): (Sign | undefined)[] {
  const current = conditions.filter(({ observedGeneration }) => !behind(object, observedGeneration));
  const stale = current.length === 0 && behind(object, conditions[0]?.observedGeneration);
  return stale ? [{ isGood: false, message: stale.message }] : current.map((each) => inCondition(each, saysReady));
}

function inCondition(condition: Condition, saysReady: boolean): Sign | undefined {
  const { type, status, reason = '' } = condition;
  const sign = (isGood: boolean): Sign => ({
    isGood,
    message: isGood ? `${type} is ${status}` : because(`${type} is ${status}`, condition),
  });
  if (WHOLE_IS_BAD.test(type)) return status === 'True' ? sign(false) : undefined;
  if (WHOLE.test(type)) return sign(status === 'True');
  if (saysReady || NEGATED.test(type) || OFFER.test(type)) return undefined;
  if (PART_IS_BAD.test(type)) return status === 'True' ? sign(false) : undefined;
  if (IS_DONE.test(type)) return sign(status === 'True');
  if (PART.test(type)) return status === 'Unknown' ? undefined : sign(status === 'True');
  if (status === 'True') return IS_BUSY.test(type) && !DONE_REASON.test(reason) ? sign(false) : undefined;
  return BAD_REASON.test(reason) && !NEGATED.test(reason) ? sign(false) : undefined;
}

function inState(field: string, value: unknown, status: Record<string, unknown>): Sign | undefined {
  if (typeof value === 'boolean' && (field === 'ready' || field === 'healthy')) {
    return { isGood: value, message: `${field} is ${value}` };
  }
  if (!isText(value) || !STATE_FIELD.test(field)) return undefined;
  const spelt = value.replace(/([a-z])([A-Z])|_/g, '$1 $2').toLowerCase();
  const message = `${field} is ${value}`;
  if (BAD_WORD.test(spelt) || BUSY_WORD.test(spelt)) return { isGood: false, message: because(message, status) };
  return GOOD_WORD.test(spelt) ? { isGood: true, message } : undefined;
}

function inError(status: Record<string, unknown>): Sign | undefined {
  const { error, errorMessage, errorDescription, failureMessage } = status;
  const text = [isMapping(error) ? error.message : error, errorMessage, errorDescription, failureMessage].find(isText);
  return text === undefined ? undefined : { isGood: false, message: `reports an error: ${text}` };
}

function inReplicas(object: KubeObject): Sign | undefined {
  const status = statusOf(object);
  const wanted = (isMapping(object.spec) ? object.spec.replicas : undefined) ?? status.replicas;
  if (typeof wanted !== 'number') return undefined;
  const counts = ['ready', 'available', 'updated'].flatMap((word) => {
    const count = status[`${word}Replicas`];
    return typeof count === 'number' ? [{ isGood: count >= wanted, message: `${count} of ${wanted} ${word}` }] : [];
  });
  return counts.find(({ isGood }) => !isGood) ?? counts[0];
}
