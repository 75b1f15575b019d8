import { ownSettings, type Keys, type Written } from '../../contract/write.ts';
import { quantity } from '../../text/words.ts';
import { SETTLED, type ColumnProfile, type Proposal, type TableProfile } from './model.ts';
import { isIdentifier, isLabel, isNeverNegative, isOwnKey, isPlural, isSigned, topOfScale } from './names.ts';
import { isMoving, proposeTiming } from './propose-timing.ts';

/** Fewer values than this show no range, list or format. */
const SOME = 30;
/** With fewer than this, the next rows may well bring something new, so such a rule only warns. */
const PLENTY = 200;
/** `2026`, `FY26`, `Q4`, `W07` or `March`. A short history holds only some of them. */
const PERIOD =
  /^(?:(?:fy ?)?(?:19|20)\d\d(?:[-/ ]?[qhw]?\d\d?)?|(?:fy|q|h|w|wk) ?\d\d?|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?|spring|summer|autumn|fall|winter)$/i;

type ColumnProposal = Omit<Proposal, 'column'>;

/** The rules that a profile supports, each with its reason. Drift rules are warnings until a backtest clears them. */
export function proposeRules(profile: TableProfile): Proposal[] {
  const { rows, columns, table, topic } = profile;
  // A producer's retry repeats a record, and retention empties a quiet topic. Neither should block its consumers.
  const keys = topic ? [] : columns.filter(({ unique }) => unique);
  const key =
    keys.find(({ name }) => isOwnKey(name, table.name)) ?? keys.find((each) => each === columns[0] && rows >= SOME);
  const filled = rule('rowCount', { metric: 'rowCount', mustBeGreaterThan: 0 }, `It has ${quantity(rows, 'row')}.`);
  const closed: Proposal = {
    kind: 'closed',
    place: 'property',
    keys: { customProperties: ownSettings({ closed: true }) },
    warning: true,
    reason: 'Warns of a new column.',
  };
  return [
    closed,
    ...(rows > 0 && !topic ? [filled] : []),
    ...(topic?.undecodable
      ? [
          warns(
            note(
              'decodable',
              `${quantity(topic.undecodable, 'record')} could not be decoded, so decodable only warns.`,
            ),
          ),
        ]
      : []),
    ...columns.flatMap((column): Proposal[] => {
      const { name } = column;
      if (name !== name.trim())
        return [note('column', `"${name}" is left out: a contract cannot name it, for its spaces.`)];
      if (column.unreadable !== undefined && !column.logicalType)
        return [note('column', `${name} is left out. ${column.unreadable}`)];
      const all = [...identity(column), ...presence(column, rows, column === key), ...content(column)];
      return all.map((own) => ({ column: name, ...own }));
    }),
    ...proposeTiming(profile),
  ];
}

const note = (kind: string, reason: string): ColumnProposal => ({ kind, place: 'note', keys: {}, reason });
const rule = (kind: string, keys: Keys, reason: string): ColumnProposal => ({ kind, place: 'quality', keys, reason });
const warns = (proposal: ColumnProposal): ColumnProposal => ({ ...proposal, warning: true });

function property(kind: string, value: Written, reason: string): ColumnProposal {
  return { kind, place: 'property', keys: { [kind]: value }, reason };
}

function option(kind: string, value: Written, reason: string): ColumnProposal {
  return { kind, place: 'options', keys: { [kind]: value }, reason };
}

function identity({ logicalType, physicalType, personal, unreadable }: ColumnProfile): ColumnProposal[] {
  const own: ColumnProposal[] = [];
  if (unreadable !== undefined) own.push(note('type', `Taken as text. ${unreadable}`));
  else if (!logicalType && !physicalType) own.push(note('type', 'Its values show no one type.'));
  const reason = physicalType ? 'The table declares it.' : 'Every value is of it.';
  if (logicalType) own.push({ kind: 'type', place: 'property', keys: { logicalType }, reason });
  if (physicalType) own.push(property('physicalType', physicalType, reason));
  if (personal) own.push(property('classification', 'pii', `By its ${personal.by}, it may hold ${personal.what}.`));
  return own;
}

function presence({ present, unique }: ColumnProfile, rows: number, isKey: boolean): ColumnProposal[] {
  if (present === undefined || rows === 0) return [];
  if (present === 0) return [note('required', 'Every row is null.')];
  if (present < rows) {
    const percent = (100 * (rows - present)) / rows;
    const most = Math.ceil(2 * percent + 1);
    const keys = { metric: 'nullValues', mustBeLessOrEqualTo: most, unit: 'percent' };
    const reason = `${Number(percent.toPrecision(2))}% of the rows are null.`;
    return most < 100 && rows >= SOME ? [warns(rule('nullValues', keys, reason))] : [];
  }
  const own = [property('required', true, 'No row is null.')];
  if (isKey) own.push(property('primaryKey', true, 'No value comes twice, and it is named like a key.'));
  else if (unique && rows >= PLENTY) own.push(warns(property('unique', true, 'No value comes twice, so far.')));
  return own;
}

function doubtOf(values: NonNullable<ColumnProfile['values']>): string | undefined {
  if (values.some(({ early }) => early === false)) return 'new ones still appear';
  if (values.some(({ rows }) => rows < SETTLED)) return 'some are so rare that there may be others';
  if (values.every(({ value = '' }) => PERIOD.test(value))) return 'the next period will bring another';
  return values.some(({ value }) => value === undefined)
    ? 'nothing shows that they are labels, and not personal'
    : undefined;
}

function content(column: ColumnProfile): ColumnProposal[] {
  const { present = 0, logicalType, sample, values, name } = column;
  if (present < SOME) return [];
  const own = proposeRange(column);
  const doubt = values && doubtOf(values);
  if (values && doubt)
    own.push(note('invalidValues', `It has ${quantity(values.length, 'value')}, but no list: ${doubt}.`));
  if (values && !doubt) {
    const keys = { metric: 'invalidValues', arguments: { validValues: values.map(({ value }) => value) }, mustBe: 0 };
    const rarest = Math.min(...values.map(({ rows }) => rows));
    own.push(rule('invalidValues', keys, `Each of these is in ${quantity(rarest, 'row')} or more.`));
  } else if (logicalType === 'string' && sample?.format) {
    own.push(option('format', sample.format, 'Every value has it.'));
  } else if (logicalType === 'string' && sample?.pattern && sample.distinct >= 10 && !isIdentifier(name)) {
    own.push(option('pattern', sample.pattern, 'Every value is such a code.'));
  }
  return own.map((each) => (present < PLENTY && each.place !== 'note' ? warns(each) : each));
}

/** A bound lies this many times as far from the mean as the furthest value, since one row beyond it is a breach. */
const HEADROOM = 3;
/** Where that value is over `LONG_TAIL` deviations out, the next record may be several times the last. */
const TAIL_HEADROOM = 10;
const LONG_TAIL = 6;

/** Whole numbers that seldom repeat and lie evenly, where no time column shows whether they rise. */
function mayCount({ numbers, logicalType, present = 0 }: ColumnProfile): boolean {
  if (!numbers || numbers.shift !== undefined || logicalType !== 'integer') return false;
  const span = numbers.max - numbers.min;
  return span >= present / 10 && numbers.deviation > span / 4;
}

function proposeRange(column: ColumnProfile): ColumnProposal[] {
  const { name, numbers, logicalType } = column;
  if (!numbers || isLabel(name) || numbers.min === numbers.max) return [];
  const { min, max, mean, deviation } = numbers;
  const reach = (end: number): number =>
    (end - mean) * (Math.abs(end - mean) > LONG_TAIL * deviation ? TAIL_HEADROOM : HEADROOM);
  const unit = Math.max(10 ** Math.floor(Math.log10(max - min)), logicalType === 'integer' ? 1 : 0);
  const rounded = (end: number, round: (exact: number) => number): number =>
    Number((round((mean + reach(end)) / unit) * unit).toPrecision(15)) || 0;
  const [low, high] = [rounded(min, Math.floor), rounded(max, Math.ceil)];
  const seen = (word: string, value: number): string => `The ${word} so far is ${Number(value.toPrecision(7))}.`;

  // A margin never crosses a natural bound. One that only the values suggest may be none, so it only warns.
  const signed = isSigned(name);
  const top = min >= 0 && !signed ? topOfScale(name, max) : undefined;
  const isCount = logicalType === 'integer' && isPlural(name);
  const crowdsAtZero = max - mean > 2 * (mean - min);
  const floored = min >= 0 && !signed && (isNeverNegative(name) || isCount || top !== undefined || crowdsAtZero);
  const floor = option('minimum', 0, 'No value is negative.');
  if (isMoving(column))
    return [...(floored ? [floor] : []), note('maximum', 'It has no range, since it moves with time.')];

  const least = (): ColumnProposal => {
    if (floored) return floor;
    if (min >= 0 && low < 0 && !signed) return warns(option('minimum', 0, 'No value is negative, so far.'));
    return option('minimum', low, seen('least', min));
  };
  const greatest = (): ColumnProposal => {
    if (top !== undefined && high >= top) return option('maximum', top, 'Its scale ends there.');
    const edge = signed ? undefined : [0, ...(min >= 0 ? [1] : [])].find((each) => max <= each && high > each);
    if (edge !== undefined) return warns(option('maximum', edge, `No value is above ${edge}, so far.`));
    return mayCount(column)
      ? warns(option('maximum', high, `${seen('greatest', max)} It may be a counter, so this only warns.`))
      : option('maximum', high, seen('greatest', max));
  };
  return [least(), greatest()];
}
