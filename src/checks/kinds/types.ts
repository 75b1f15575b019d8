import type { LogicalType } from '../../contract/model.ts';
import { SPELLING } from '../../warehouse/standard-sql.ts';
import type { TypeFamily } from '../../warehouse/warehouse.ts';
import { containerOf, fieldOf, holdsText, inRow, isPresent, type Field } from '../field.ts';
import { dateFormat } from '../formats.ts';
import { Skipped, type CheckDraft, type Context, type Kind, type Verdict } from '../kind.ts';
import type { PropertyPath } from '../paths.ts';
import { rowCheck } from '../rows.ts';
import type { Count } from '../scan.ts';
import { isoText, timesOf } from '../times.ts';
import { demandsOf, hasDateFormat, hasPhysicalType, scaleOf } from '../type-names.ts';
import { booleanOf, numberOf } from '../values.ts';

/** The families that are of a logical type, whatever their values. Before ODCS 3.1, `date` stood for timestamps too. */
const FAMILIES: Record<LogicalType, TypeFamily[]> = {
  string: ['string', 'uuid', 'other'],
  integer: ['integer'],
  number: ['integer', 'decimal', 'float'],
  boolean: ['boolean'],
  date: ['date', 'timestamp', 'timestamptz'],
  timestamp: ['timestamp', 'timestamptz'],
  time: ['time'],
  object: ['struct', 'map'],
  map: ['map'],
  array: ['array'],
  vector: ['array'],
};

export const types: Kind = {
  names: ['type', 'physicalType', 'timezone'],
  ofProperty(path) {
    const { logicalType, physicalType, options } = path.property;
    return [
      ...(logicalType === undefined ? [] : [logical(path, logicalType)]),
      ...(physicalType === undefined ? [] : [physical(path, physicalType)]),
      ...(options.timezone === undefined ? [] : [zoned(path, options.timezone)]),
    ];
  },
};

function byType({ value }: Field, fits: boolean): Verdict {
  return { outcome: fits ? 'met' : 'missed', message: `The type is ${value.type.name}` };
}

/** Judges each file's own type first: that of their union may fit though a file's does not. */
function inEveryFile(broken: (field: Field) => string | Verdict): (field: Field) => string | Verdict {
  return (field) => {
    for (const { file, type } of field.value.type.variants ?? []) {
      const found = broken({ ...field, value: { ...field.value, type } });
      if (typeof found !== 'string' && found.outcome === 'missed')
        return { ...found, message: `${found.message} in ${file}` };
    }
    return broken(field);
  };
}

function logical(path: PropertyPath, type: LogicalType): CheckDraft {
  const draft = rowCheck(path, {
    kind: 'type',
    clause: 'schema',
    expected: type,
    phrase: `are not of the type ${type}`,
    broken: inEveryFile((field) => notOfType(field, type)),
  });
  const { format = '' } = path.property.options;
  if (!hasDateFormat(path.property) || dateFormat(format)) return draft;
  return { ...draft, run: (context) => requireLegible(context, path, type).then(() => draft.run(context)) };
}

/** Under a format that Tripline does not know, text of which it reads nothing may well be right. */
async function requireLegible(context: Context, path: PropertyPath, type: LogicalType): Promise<void> {
  const field = await fieldOf(context, path);
  if (!holdsText(field)) return;
  const count = (condition: string): Promise<Count> => field.source.whole.scan.count(inRow(field, condition));
  const [present, read] = await Promise.all([count(isPresent(field)), count(spells(field, type))]);
  if (present.found === 0 || read.found > 0) return;
  throw new Error(
    `Tripline does not know the format ${path.property.options.format ?? ''}, and can read no value without it. Write it as a pattern such as dd/MM/yyyy.`,
  );
}

function notOfType(field: Field, type: LogicalType): string | Verdict {
  const { dialect, value, typed, source } = field;
  const { family } = value.type;
  const { physicalName, physicalType } = field.path.property;
  const isAnyJson = /^(jsonb?|variant)$/i.test(physicalType ?? '');
  const isNested = field.path.parent ? undefined : source.column(physicalName)?.isNested;
  if (type === 'string' && isNested !== undefined && !isAnyJson) return isNested;
  if (FAMILIES[type].includes(family)) return byType(field, true);
  // The standard has no logical type for bytes, and had none for times: with its physical type, `string` stands in.
  const standsIn = type === 'string' && ['binary', 'json', 'time'].includes(family) && physicalType !== undefined;
  if (standsIn && typed && hasPhysicalType(physicalType, value.type, dialect.sizedText)) return byType(field, true);
  if (standsIn && !source.table.typed && isAnyJson) return byType(field, true);
  // A JSON file does not tell maps from objects.
  if (type === 'map' && family === 'struct' && !typed) return byType(field, true);
  if (type === 'integer' && family === 'decimal') {
    const scale = scaleOf(value.type);
    // A sum of integers in a view is a decimal of no stated scale.
    return scale === undefined ? `NOT (${dialect.isMultiple(value, '1')})` : byType(field, scale <= 0);
  }
  if (family !== 'json' && !holdsText(field)) return byType(field, false);
  return `${isPresent(field)} AND NOT coalesce(${spells(field, type)}, false)`;
}

/** Whether one text or JSON value is of the type. */
function spells(field: Field, type: LogicalType): string {
  const { dialect, value, source } = field;
  // A file's values are judged as text throughout, also in the columns that mix several kinds of JSON.
  const asJson = (kind: 'string' | 'number' | 'boolean', test: string): string =>
    value.type.family === 'json' && source.table.typed ? `${dialect.isJson(value, kind)} AND ${test}` : test;
  switch (type) {
    case 'object':
    case 'map':
      return dialect.isJson(containerOf(field), 'object');
    case 'array':
    case 'vector':
      return dialect.isJson(containerOf(field), 'array');
    case 'string':
      return asJson('string', `NOT (${dialect.isJson(value, 'object')} OR ${dialect.isJson(value, 'array')})`);
    case 'boolean':
      return asJson('boolean', `${booleanOf(field)} IS NOT NULL`);
    case 'number':
      return asJson('number', `${numberOf(field).sql} IS NOT NULL`);
    case 'integer':
      return asJson('number', dialect.isMultiple(numberOf(field), '1'));
    case 'date':
    case 'timestamp':
    case 'time': {
      const format = dateFormat(field.path.property.options.format ?? '');
      const inFormat = format ? [dialect.matches(dialect.text(value), format.pattern)] : [];
      const plain = { ...field, path: { ...field.path, property: { ...field.path.property, options: {} } } };
      return [...inFormat, ...timesOf(plain, type === 'time').map((time) => `${time.sql} IS NOT NULL`)].join(' OR ');
    }
  }
}

function physical(path: PropertyPath, declared: string): CheckDraft {
  return rowCheck(path, {
    kind: 'physicalType',
    clause: 'schema',
    expected: declared,
    phrase: `do not fit the type ${declared}`,
    broken: inEveryFile((field) => {
      const { dialect, value } = field;
      if (field.typed) {
        const fits = hasPhysicalType(declared, value.type, dialect.sizedText);
        if (fits !== undefined) return byType(field, fits);
        throw new Skipped(
          `The type is ${value.type.name}, and Tripline does not know a type ${declared} to compare it with.`,
        );
      }
      const { logicalType, maxLength } = demandsOf(declared);
      if (logicalType === undefined) throw new Skipped(`CSV and JSON values have no type such as ${declared}.`);
      const misfit = notOfType(field, logicalType);
      if (maxLength === undefined || (typeof misfit !== 'string' && misfit.outcome === 'missed')) return misfit;
      const tooLong = dialect.longerThan(dialect.text(value), maxLength);
      return typeof misfit === 'string' ? `(${misfit}) OR ${tooLong}` : tooLong;
    }),
  });
}

function zoned(path: PropertyPath, wanted: boolean): CheckDraft {
  return rowCheck(path, {
    kind: 'timezone',
    clause: 'schema',
    expected: wanted ? 'with a time zone' : 'without a time zone',
    phrase: wanted ? 'have no time zone' : 'have a time zone',
    broken: inEveryFile((field) => {
      const { family, name } = field.value.type;
      if (family !== 'string' && family !== 'json') {
        return byType(field, (family === 'timestamptz' || /with time zone|timetz/i.test(name)) === wanted);
      }
      return `${wanted ? 'NOT ' : ''}(${field.dialect.matches(isoText(field), SPELLING.offset)})`;
    }),
  });
}
