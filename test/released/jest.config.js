import kills from '../durability/jest.config.js';

export default { ...kills, displayName: 'record', testMatch: ['<rootDir>/test/released/record.ts'] };
