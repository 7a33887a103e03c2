// This file stays outside the CLI's bundle, since code that V8 loads from a cache cannot call import().
export = (url: string): Promise<unknown> => import(url);
